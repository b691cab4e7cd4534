//! Holds a deploy at a chosen point, by standing between it and its node.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Child, Output, Stdio};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::spawn;

use keyway_tests::Node;

/// The last part of a request's path, and about how many bytes of the request reach the node.
pub type Point = (&'static str, u64);

pub struct HeldDeploy {
    process: Child,
    /// Dropping it cuts the connection.
    release: Sender<()>,
}

impl HeldDeploy {
    /// Returns once the deploy has reached the point.
    pub fn start(node: &Node, arguments: &[&str], point: Point) -> HeldDeploy {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("keyway://{}", listener.local_addr().unwrap());
        let ((reached, arrival), (release, released), address) = (channel(), channel(), node.address.clone());
        spawn(move || {
            let mut hold = Some((point, reached, released));
            listener.incoming().try_for_each(|client| forward(&client?, &TcpStream::connect(&address)?, &mut hold))
        });
        let mut command = node.command();
        command.arg("deploy").args(arguments).args(["--url", &url]).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut process = command.spawn().unwrap();
        super::eventually("the deploy is there", || {
            assert!(process.try_wait().unwrap().is_none(), "the deploy ended before {point:?}");
            arrival.try_recv().is_ok()
        });
        HeldDeploy { process, release }
    }

    pub fn finish(self) -> Output {
        self.release.send(()).unwrap();
        self.process.wait_with_output().unwrap()
    }

    pub fn cut(self) -> Output {
        drop(self.release);
        self.process.wait_with_output().unwrap()
    }

    /// With `SIGKILL`.
    pub fn kill(mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

/// Serves one connection, which carries one request.
fn forward(
    mut client: &TcpStream,
    mut node: &TcpStream,
    hold: &mut Option<(Point, Sender<()>, Receiver<()>)>,
) -> io::Result<()> {
    std::thread::scope(|scope| {
        scope.spawn(move || io::copy(&mut { node }, &mut { client }));
        let mut send = || {
            let mut start = [0; 24];
            client.read_exact(&mut start)?;
            node.write_all(&start)?;
            let is_wanted = |((path, _), ..): &mut (Point, _, _)| String::from_utf8_lossy(&start).contains(*path);
            if let Some(((_, bytes), reached, released)) = hold.take_if(is_wanted) {
                io::copy(&mut client.take(bytes), &mut node)?;
                reached.send(()).map_err(io::Error::other)?;
                released.recv().map_err(io::Error::other)?;
            }
            io::copy(&mut client, &mut node).map(drop)
        };
        let outcome = send();
        _ = (client.shutdown(Shutdown::Both), node.shutdown(Shutdown::Both));
        outcome
    })
}
