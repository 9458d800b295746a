//! Settings, sockets, TLS and HTTP as any broker needs them. No error here quotes a key, a password or a URL's credentials.

pub mod http;
mod identity;
pub(crate) mod login;
mod pem;
pub(crate) mod settings;
pub(crate) mod socket;
pub(crate) mod ssl;
pub mod store;
pub mod tls;
mod verifier;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// Far above any settings file, token or key store.
const FILE_MIB: u64 = 16;

/// Reads a file of settings or keys.
pub fn read_file(path: impl AsRef<Path>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take((FILE_MIB << 20) + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > FILE_MIB << 20 {
        return Err(io::Error::other(format!("it is over {FILE_MIB} MiB")));
    }
    Ok(bytes)
}

/// Unicode as its byte order mark says, or else Latin-1, in which Java defines its properties files.
pub fn decode(bytes: &[u8]) -> String {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => text.into_owned(),
        _ => encoding_rs::mem::decode_latin1(bytes).into_owned(),
    }
}
