//! A model whose one reply the test writes piece by piece, to look at the screen in mid-stream.

use std::io::{self, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};

use crate::{Project, wait_until};

pub struct Feed {
    listener: TcpListener,
    connection: Option<TcpStream>,
}

impl Feed {
    /// Takes the place of the project's scripted server.
    pub fn serve(project: &Project) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let models = project.agent_dir.join("models.json");
        project.write(&models, project.read(&models).replace(&project.server.origin, &origin));
        Self { listener, connection: None }
    }

    pub fn say(&mut self, text: &str) {
        self.send(json!({"delta": {"content": text}}));
    }

    pub fn finish(mut self) {
        self.send(json!({"delta": {}, "finish_reason": "stop"}));
        let connection = self.connection.as_mut().unwrap();
        connection.write_all(b"data: [DONE]\n\n").and_then(|()| connection.shutdown(std::net::Shutdown::Write)).ok();
    }

    fn send(&mut self, choice: Value) {
        let connection = self.connection.get_or_insert_with(|| accept(&self.listener));
        connection.write_all(format!("data: {}\n\n", json!({"choices": [choice]})).as_bytes()).unwrap();
    }
}

fn accept(listener: &TcpListener) -> TcpStream {
    let mut accepted = None;
    wait_until("pihost asks the model", || {
        accepted = listener.accept().ok();
        accepted.is_some()
    });
    let (mut connection, _) = accepted.unwrap();
    connection.set_nonblocking(false).and_then(|()| connection.set_nodelay(true)).unwrap();
    // A client refuses a reply that comes before its request, and closing with the request unread would reset it.
    connection.peek(&mut [0]).unwrap();
    let mut request = connection.try_clone().unwrap();
    std::thread::spawn(move || io::copy(&mut request, &mut io::sink()));
    connection.write_all(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n").unwrap();
    connection
}
