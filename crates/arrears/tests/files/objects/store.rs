//! A real S3 server on loopback, behind a relay that counts what it sends.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use object_store::ObjectStoreExt;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use serde_json::json;
use tokio::runtime::Runtime;

use crate::harness::{Folder, project, succeeded};

pub const SECRET: &str = "secret-of-the-tests";

const SELF_SIGNED: &str = "req -x509 -newkey rsa:2048 -noenc -keyout server.key -out server.pem -subj /CN=lake \
    -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:false";

type Trigger = (u64, Box<dyn FnOnce() + Send>);

pub struct Store {
    server: Child,
    pub writer: Writer,
    pub tls_port: u16,
    relay_port: u16,
    traffic: Arc<Traffic>,
    pub data: Folder,
}

#[derive(Default)]
struct Traffic {
    sent: AtomicU64,
    trigger: Mutex<Option<Trigger>>,
}

pub fn free_ports<const N: usize>() -> [u16; N] {
    [(); N].map(|()| TcpListener::bind("127.0.0.1:0").unwrap()).map(|socket| socket.local_addr().unwrap().port())
}

impl Store {
    /// With a bucket called `lake`, and the keys `writer`, `reader`, and `getter`, which cannot list.
    pub fn start() -> Self {
        let identity = |name, actions| json!({"name": name, "credentials": [{"accessKey": name, "secretKey": SECRET}], "actions": actions});
        let identities =
            [identity("writer", &["Admin"][..]), identity("reader", &["Read", "List"]), identity("getter", &["Read"])];
        let data = Folder::with("s3.json", json!({ "identities": identities }).to_string());
        let program = succeeded(Command::new(project().join("scripts/setup")).arg("seaweedfs").output().unwrap());
        let ports: [u16; 9] = free_ports();
        succeeded(Command::new("openssl").args(SELF_SIGNED.split(' ')).current_dir(data.path("")).output().unwrap());
        let mut command = Command::new(program.trim());
        command.args(["server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-s3"]);
        command.args(["-s3.config=s3.json", "-s3.port.iceberg=0", "-master.volumeSizeLimitMB=1000", "-volume.max=30"]);
        command.args(["-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock", "-volume.minFreeSpace=100MiB"]);
        command.args(["-s3.cert.file=server.pem", "-s3.key.file=server.key", &format!("-s3.port.https={}", ports[8])]);
        for (part, ports) in ["s3", "master", "volume", "filer"].iter().zip(ports.chunks(2)) {
            command.args([format!("-{part}.port={}", ports[0]), format!("-{part}.port.grpc={}", ports[1])]);
        }
        let server = command.current_dir(data.path("")).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let traffic = Arc::default();
        let store = Self {
            server,
            writer: Writer::new(ports[0]),
            tls_port: ports[8],
            relay_port: relay(ports[0], &traffic),
            traffic,
            data,
        };
        let deadline = Instant::now() + Duration::from_secs(120);
        while let Err(error) = store.writer.put("ready", "yes") {
            assert!(Instant::now() < deadline, "the store did not start: {error}");
            thread::sleep(Duration::from_millis(200));
        }
        store
    }

    pub fn put(&self, key: &str, content: impl Into<Vec<u8>>) {
        self.writer.put(key, content).unwrap();
    }

    /// Has the commands that run in `folder` use this store.
    pub fn connect(&self, folder: &mut Folder) {
        folder.set("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{}", self.relay_port));
        folder.set("AWS_ACCESS_KEY_ID", "reader");
        folder.set("AWS_SECRET_ACCESS_KEY", SECRET);
    }

    /// The bytes sent since this was last called.
    pub fn sent(&self) -> u64 {
        self.traffic.sent.swap(0, Ordering::Relaxed)
    }

    /// Does something in the middle of a read, once this many more bytes have been sent.
    pub fn after(&self, bytes: u64, action: impl FnOnce() + Send + 'static) {
        self.sent();
        *self.traffic.trigger.lock().unwrap() = Some((bytes, Box::new(action)));
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.server.kill().unwrap();
        self.server.wait().unwrap();
    }
}

#[derive(Clone)]
pub struct Writer(AmazonS3, Arc<Runtime>);

impl Writer {
    fn new(port: u16) -> Self {
        #[allow(deprecated, reason = "the provider with post-quantum key exchange needs a heavier build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let builder = AmazonS3Builder::new().with_endpoint(format!("http://127.0.0.1:{port}")).with_allow_http(true);
        let builder = builder.with_bucket_name("lake").with_access_key_id("writer").with_secret_access_key(SECRET);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        Self(builder.build().unwrap(), Arc::new(runtime))
    }

    pub fn put(&self, key: &str, content: impl Into<Vec<u8>>) -> object_store::Result<()> {
        self.1.block_on(self.0.put(&object_store::path::Path::parse(key)?, content.into().into())).map(drop)
    }
}

fn relay(port: u16, traffic: &Arc<Traffic>) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (own_port, traffic) = (listener.local_addr().unwrap().port(), Arc::clone(traffic));
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
            let (mut from_client, mut to_server) = (client.try_clone().unwrap(), server.try_clone().unwrap());
            thread::spawn(move || {
                (std::io::copy(&mut from_client, &mut to_server), to_server.shutdown(Shutdown::Both))
            });
            let traffic = Arc::clone(&traffic);
            thread::spawn(move || pass_on(server, client, &traffic));
        }
    });
    own_port
}

fn pass_on(mut server: TcpStream, mut client: TcpStream, traffic: &Traffic) -> std::io::Result<()> {
    client.set_nodelay(true)?;
    let mut buffer = vec![0; 1 << 16];
    while let length @ 1.. = server.read(&mut buffer)? {
        let sent = traffic.sent.fetch_add(length as u64, Ordering::Relaxed);
        if let Some((_, action)) = traffic.trigger.lock().unwrap().take_if(|(after, _)| sent >= *after) {
            action();
        }
        client.write_all(&buffer[..length])?;
    }
    client.shutdown(Shutdown::Both)
}
