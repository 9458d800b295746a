//! A small HTTP server on loopback, which plays a token issuer or a registry that misbehaves.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::Path;
use std::sync::{Arc, Mutex};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

pub struct Server {
    pub url: String,
    /// Each request so far, whole.
    pub requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// Answers each request with a status and a body. Given a PEM file with a key and its chain, it speaks HTTPS.
    pub fn start(identity: Option<&Path>, answer: impl Fn(&str) -> (u16, String) + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let tls = identity.map(|path| {
            let chain = CertificateDer::pem_file_iter(path).unwrap().map(Result::unwrap).collect();
            let key = PrivateKeyDer::from_pem_file(path).unwrap();
            #[allow(deprecated, reason = "the tests use the same provider as the product")]
            let builder = ServerConfig::builder();
            Arc::new(builder.with_no_client_auth().with_single_cert(chain, key).unwrap())
        });
        let url = format!("{}://{}", if tls.is_some() { "https" } else { "http" }, listener.local_addr().unwrap());
        let requests = Arc::new(Mutex::new(Vec::new()));
        let log = requests.clone();
        let answer = move |request: String| {
            log.lock().unwrap().push(request.clone());
            answer(&request)
        };
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                // A client may hang up, as when it distrusts the certificate.
                _ = match &tls {
                    Some(tls) => serve(StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), socket), &answer),
                    None => serve(socket, &answer),
                };
            }
        });
        Self { url, requests }
    }

    /// One that takes whatever is posted.
    pub fn taking() -> Self {
        Self::start(None, |_| (200, String::new()))
    }

    pub fn count(&self) -> usize {
        self.requests.lock().unwrap().len()
    }
}

fn serve(stream: impl Read + Write, answer: impl Fn(String) -> (u16, String)) -> io::Result<()> {
    let (mut stream, mut request) = (BufReader::new(stream), String::new());
    while stream.read_line(&mut request)? > "\r\n".len() {}
    let length = request.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    stream.by_ref().take(length.unwrap_or(0)).read_to_string(&mut request)?;
    let (status, body) = answer(request);
    let head = format!("HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: {}\r\n\r\n", body.len());
    stream.get_mut().write_all((head + &body).as_bytes())?;
    stream.get_mut().flush()
}
