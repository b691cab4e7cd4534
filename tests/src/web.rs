//! A web service on loopback, which answers as a test says and notes what it is asked.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Instant;

pub struct Service {
    /// `http://host:port`
    pub url: String,
    asked: Arc<Mutex<Vec<Request>>>,
}

#[derive(Clone)]
pub struct Request {
    /// The path and the query, as they were sent.
    pub target: String,
    /// In lines.
    pub headers: String,
    pub time: Instant,
    /// How many requests had the same target before.
    pub repeats: usize,
    pub socket: Arc<TcpStream>,
}

impl Request {
    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap_or_default()
    }

    /// Still encoded.
    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.target.split_once('?')?.1.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
    }

    /// 0 if it is not given.
    pub fn number(&self, name: &str) -> usize {
        self.parameter(name).map_or(0, |number| number.parse().expect("it is a number"))
    }
}

/// A whole reply. Each of the headers ends with its line end.
pub fn reply(status: u16, headers: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    let head = format!("HTTP/1.1 {status} Status\r\n{headers}Content-Length: {}\r\n\r\n", body.as_ref().len());
    [head.as_bytes(), body.as_ref()].concat()
}

pub fn ok(body: impl AsRef<[u8]>) -> Vec<u8> {
    reply(200, "", body)
}

impl Service {
    pub fn start(answer: impl Fn(&Request) -> Vec<u8> + Send + Sync + 'static) -> Service {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
        let service =
            Service { url: format!("http://{}", listener.local_addr().expect("it is bound")), asked: Arc::default() };
        let (asked, answer) = (service.asked.clone(), Arc::new(answer));
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let (asked, answer) = (asked.clone(), answer.clone());
                std::thread::spawn(move || serve(socket.into(), &asked, &*answer));
            }
        });
        service
    }

    /// The requests since the last call.
    pub fn take(&self) -> Vec<Request> {
        std::mem::take(&mut self.asked.lock().expect("no answer panics under it"))
    }

    /// Their targets, sorted.
    pub fn targets(&self) -> Vec<String> {
        let mut targets = Vec::from_iter(self.take().into_iter().map(|request| request.target));
        targets.sort();
        targets
    }
}

fn serve(socket: Arc<TcpStream>, asked: &Mutex<Vec<Request>>, answer: &dyn Fn(&Request) -> Vec<u8>) -> Option<()> {
    socket.set_nodelay(true).ok()?;
    let mut lines = BufReader::new(&*socket).lines().map_while(Result::ok);
    loop {
        let target = lines.next()?.split(' ').nth(1)?.to_owned();
        let headers = String::from_iter(lines.by_ref().take_while(|line| !line.is_empty()).map(|line| line + "\n"));
        let mut all = asked.lock().ok()?;
        let repeats = all.iter().filter(|earlier| earlier.target == target).count();
        let request = Request { target, headers, time: Instant::now(), repeats, socket: socket.clone() };
        all.push(request.clone());
        drop(all);
        (&*socket).write_all(&answer(&request)).ok()?;
    }
}
