//! Servers and agents that run beside a test, and end with it.

use std::io;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

use crate::wait_until;

pub struct Daemon {
    child: Child,
    output: NamedTempFile,
}

impl Daemon {
    pub fn start(command: &mut Command) -> Self {
        let output = NamedTempFile::new().unwrap();
        let file = output.reopen().unwrap();
        Self { child: command.stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap(), output }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Standard output and error together.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.output.path()).unwrap()).into()
    }

    pub fn has_exited(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    #[track_caller]
    pub fn once_it_says(mut self, text: &str) -> Self {
        wait_until(&format!("it says {text:?}"), || self.has_exited() || self.output().contains(text));
        assert!(self.output().contains(text), "it ended with:\n{}", self.output());
        self
    }

    /// Gives its exit code.
    pub fn end(&mut self, signal: Signal) -> Option<i32> {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        self.exit_code()
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        wait_until("it exits", || self.has_exited());
        self.child.wait().unwrap().code()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
        if std::thread::panicking() {
            let output = self.output();
            println!(
                "process {} said:\n{}",
                self.pid(),
                &output[output.floor_char_boundary(output.len().saturating_sub(2000))..]
            );
        }
    }
}

/// Passes connections on to another loopback port, and can drop them all.
#[derive(Clone)]
pub struct Relay {
    pub port: u16,
    target: Arc<Mutex<u16>>,
    open: Arc<Mutex<Vec<TcpStream>>>,
}

impl Relay {
    pub fn to(target: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay =
            Self { port: listener.local_addr().unwrap().port(), target: Arc::new(target.into()), open: Arc::default() };
        let shared = relay.clone();
        std::thread::spawn(move || listener.incoming().flatten().for_each(|near| _ = shared.connect(near)));
        relay
    }

    fn connect(&self, near: TcpStream) -> io::Result<()> {
        let far = TcpStream::connect(("127.0.0.1", *self.target.lock().unwrap()))?;
        for (from, to) in [(&near, &far), (&far, &near)] {
            let (mut from, mut to) = (from.try_clone()?, to.try_clone()?);
            to.set_nodelay(true)?;
            std::thread::spawn(move || (io::copy(&mut from, &mut to).is_ok(), to.shutdown(Shutdown::Both).is_ok()));
        }
        self.open.lock().unwrap().push(near);
        Ok(())
    }

    /// Port 0 refuses everybody.
    pub fn redirect(&self, target: u16) {
        *self.target.lock().unwrap() = target;
    }

    pub fn cut(&self) {
        self.open.lock().unwrap().drain(..).for_each(|near| _ = near.shutdown(Shutdown::Both));
    }
}
