//! A proxy on loopback in front of a one-node Kafka, which can stop forwarding without hanging up.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use super::kafka::Kafka;

pub struct Proxy {
    pub url: String,
    is_stalled: Arc<AtomicBool>,
}

impl Proxy {
    pub fn before(kafka: &Kafka) -> Self {
        let (listener, is_stalled) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<AtomicBool>::default());
        let (own, theirs): (_, SocketAddr) = (listener.local_addr().unwrap(), kafka.address.parse().unwrap());
        let stall = is_stalled.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (broker, stall) = (TcpStream::connect(theirs).unwrap(), stall.clone());
                let (mut from, mut to) = (client.try_clone().unwrap(), broker.try_clone().unwrap());
                thread::spawn(move || (io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both)));
                thread::spawn(move || answer(broker, client, [theirs, own], &stall));
            }
        });
        Self { url: format!("kafka://{own}"), is_stalled }
    }

    /// A connection that meets a stall breaks off in the middle of an answer, and never carries on.
    pub fn stall(&self, is_stalled: bool) {
        self.is_stalled.store(is_stalled, Ordering::Relaxed);
    }
}

/// Passes answers on with the broker's address replaced, or clients would go around the proxy.
fn answer(mut broker: TcpStream, mut client: TcpStream, names: [SocketAddr; 2], stall: &AtomicBool) -> io::Result<()> {
    let [theirs, own] =
        names.map(|name| [name.ip().to_string().as_bytes(), &u32::from(name.port()).to_be_bytes()].concat());
    loop {
        let mut length = [0; 4];
        broker.read_exact(&mut length)?;
        let mut frame = length.to_vec();
        (&broker).take(u32::from_be_bytes(length).into()).read_to_end(&mut frame)?;
        if stall.load(Ordering::Relaxed) {
            return client.write_all(&frame[..frame.len() / 2]);
        }
        if let Some(place) = frame.windows(theirs.len()).position(|window| window == theirs) {
            frame[place..][..own.len()].copy_from_slice(&own);
        }
        client.write_all(&frame)?;
    }
}
