//! A model server that plays a script and records what it is sent.

use std::collections::{HashMap, VecDeque};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    /// Names are in lower case.
    pub headers: HashMap<String, String>,
    pub text: String,
    /// Null if the text is not JSON.
    pub body: Value,
    pub arrived: Instant,
}

impl Request {
    /// In Chat Completions: the text of each message with this role.
    pub fn said_by(&self, role: &str) -> Vec<String> {
        let messages = self.body["messages"].as_array().unwrap().iter().filter(|message| message["role"] == role);
        messages
            .map(|message| message["content"].as_str().map_or_else(|| message["content"].to_string(), Into::into))
            .collect()
    }

    pub fn tool_names(&self) -> Vec<&str> {
        self.body["tools"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|tool| tool["function"]["name"].as_str().unwrap())
            .collect()
    }
}

#[derive(Clone, PartialEq)]
enum Ending {
    Whole,
    /// The connection drops before the body's end.
    Cut,
    /// The connection stays open until the client leaves.
    Hung,
}

#[derive(Clone)]
pub struct Reply {
    status: u16,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
    chunk_bytes: usize,
    ending: Ending,
    on_arrival: Option<Arc<dyn Fn() + Send + Sync>>,
}

/// A Chat Completions reply with this text.
pub fn say(text: &str) -> Reply {
    Reply::chat(&[json!({"content": text})], "stop")
}

pub fn call(tool: &str, arguments: Value) -> Reply {
    calls([(tool, arguments)])
}

pub fn calls<'a>(calls: impl IntoIterator<Item = (&'a str, Value)>) -> Reply {
    static IDS: AtomicUsize = AtomicUsize::new(0);
    let delta = |(index, (name, arguments)): (usize, (&str, Value))| {
        let id = format!("call_{}", IDS.fetch_add(1, Ordering::Relaxed));
        json!({"tool_calls": [{"index": index, "id": id, "type": "function", "function": {"name": name, "arguments": arguments.to_string()}}]})
    };
    Reply::chat(&calls.into_iter().enumerate().map(delta).collect::<Vec<_>>(), "tool_calls")
}

impl Reply {
    pub fn raw(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self {
            status,
            headers: Vec::new(),
            body: body.into(),
            chunk_bytes: usize::MAX,
            ending: Ending::Whole,
            on_arrival: None,
        }
    }

    /// Server-sent events, one for each value.
    pub fn events(events: impl IntoIterator<Item = Value>) -> Self {
        Self::raw(200, events.into_iter().map(|event| format!("data: {event}\n\n")).collect::<String>())
            .header("content-type", "text/event-stream")
    }

    /// A Chat Completions stream. With an empty `finish` it never says that it has finished.
    pub fn chat(deltas: &[Value], finish: &str) -> Self {
        let last = json!({"choices": [{"delta": {}, "finish_reason": finish}], "usage": {"prompt_tokens": 10, "completion_tokens": 5}});
        Self::events(
            deltas
                .iter()
                .map(|delta| json!({"choices": [{"delta": delta}]}))
                .chain((!finish.is_empty()).then_some(last)),
        )
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sends the body in HTTP chunks of this size, which the client reads one by one.
    pub fn in_chunks_of(self, chunk_bytes: usize) -> Self {
        Self { chunk_bytes, ..self }
    }

    pub fn cut(self) -> Self {
        Self { ending: Ending::Cut, ..self }
    }

    pub fn hung(self) -> Self {
        Self { ending: Ending::Hung, ..self }
    }

    /// Runs `action` when the request arrives, before answering it.
    pub fn after(self, action: impl Fn() + Send + Sync + 'static) -> Self {
        Self { on_arrival: Some(Arc::new(action)), ..self }
    }
}

type Router = Box<dyn FnMut(&Request) -> Option<Reply> + Send>;

#[derive(Default)]
struct Books {
    script: VecDeque<Reply>,
    requests: Vec<Request>,
    router: Option<Router>,
}

pub struct Server {
    /// `http://127.0.0.1:PORT`.
    pub origin: String,
    books: Arc<Mutex<Books>>,
}

impl Server {
    pub fn start() -> Self {
        let (listener, books) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<Books>>::default());
        let server = Self { origin: format!("http://{}", listener.local_addr().unwrap()), books: books.clone() };
        std::thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                let books = books.clone();
                std::thread::spawn(move || serve(connection, &books));
            }
        });
        server
    }

    /// Adds replies to the script. A request past its end gets status 400.
    pub fn script(&self, replies: impl IntoIterator<Item = Reply>) {
        self.books.lock().unwrap().script.extend(replies);
    }

    /// Offers each request to `router` first. One that it leaves takes the script's next reply.
    pub fn route(&self, router: impl FnMut(&Request) -> Option<Reply> + Send + 'static) {
        self.books.lock().unwrap().router = Some(Box::new(router));
    }

    pub fn requests(&self) -> Vec<Request> {
        self.books.lock().unwrap().requests.clone()
    }

    #[track_caller]
    pub fn last(&self) -> Request {
        self.books.lock().unwrap().requests.last().cloned().expect("the server got no request")
    }

    /// The tool results in the last request.
    #[track_caller]
    pub fn results(&self) -> Vec<String> {
        self.last().said_by("tool")
    }
}

fn serve(mut connection: TcpStream, books: &Mutex<Books>) -> io::Result<()> {
    connection.set_nodelay(true)?;
    let mut reader = BufReader::new(connection.try_clone()?);
    loop {
        let head: Vec<String> =
            reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let Some([method, path, ..]) = head
            .first()
            .map(|line| line.split(' ').map(String::from).collect::<Vec<_>>())
            .as_deref()
            .and_then(|words| words.first_chunk::<2>().cloned())
        else {
            return Ok(());
        };
        let headers: HashMap<_, _> = head
            .iter()
            .filter_map(|line| line.split_once(": "))
            .map(|(name, value)| (name.to_lowercase(), value.to_owned()))
            .collect();
        let mut bytes = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
        reader.read_exact(&mut bytes)?;
        let (text, body) = (String::from_utf8_lossy(&bytes).into(), serde_json::from_slice(&bytes).unwrap_or_default());
        let reply = {
            let mut books = books.lock().unwrap();
            let request = Request { method, path, headers, text, body, arrived: Instant::now() };
            let routed = books.router.as_mut().and_then(|router| router(&request));
            books.requests.push(request);
            routed
                .or_else(|| books.script.pop_front())
                .unwrap_or_else(|| Reply::raw(400, "the script has no more replies"))
        };
        reply.on_arrival.iter().for_each(|action| action());

        let headers: String = reply.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let mut wire =
            format!("HTTP/1.1 {} Scripted\r\ntransfer-encoding: chunked\r\n{headers}\r\n", reply.status).into_bytes();
        reply
            .body
            .chunks(reply.chunk_bytes)
            .for_each(|chunk| wire.extend([format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat()));
        connection.write_all(&wire)?;
        match reply.ending {
            Ending::Whole => connection.write_all(b"0\r\n\r\n")?,
            Ending::Cut => return Ok(()),
            Ending::Hung => return reader.read(&mut [0]).map(drop),
        }
    }
}
