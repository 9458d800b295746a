//! One file, object or pipe, and its bytes.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use percent_encoding::percent_decode_str;

use super::{Object, shown};
use crate::pipeline::lock;
use crate::{Error, Result, field, limits};

pub type Bytes<'i> = Box<dyn Read + Send + 'i>;

pub struct Input {
    pub path: PathBuf,
    /// For messages.
    pub name: String,
    /// Absent for a pipe.
    pub size: Option<u64>,
    /// From `key=value` folders, the innermost first.
    pub folder_fields: Vec<(String, String)>,
    /// Where a pipe or a compressed file was copied for a format that has to seek.
    pub spool: Mutex<Option<tempfile::TempPath>>,
    content: Content,
}

enum Content {
    File,
    Object(Object),
    Pipe(Mutex<Pipe>),
}

/// A stream that can be read only once. What a preview takes is kept for the readers that follow.
struct Pipe {
    previewed: Vec<u8>,
    rest: Bytes<'static>,
}

impl Input {
    pub fn local(path: PathBuf) -> Result<Self> {
        let is_stdin = path == Path::new("-");
        let name = if is_stdin { "stdin".to_owned() } else { shown(&path) };
        let unopened = |error: io::Error| Error(format!("{name}: cannot open it: {error}"));
        let (size, stream): (_, Option<Bytes<'static>>) = if is_stdin {
            if io::stdin().is_terminal() {
                return Err(Error("stdin is a terminal. Pipe the records in, or name a file".to_owned()));
            }
            (None, Some(Box::new(io::stdin())))
        } else {
            match fs::metadata(&path).map_err(unopened)? {
                metadata if metadata.is_file() => (Some(metadata.len()), None),
                _ => (None, Some(Box::new(File::open(&path).map_err(unopened)?))),
            }
        };
        let pipe = stream.map(|rest| Mutex::new(Pipe { previewed: Vec::new(), rest }));
        Ok(Self::new(path, name, size, pipe.map_or(Content::File, Content::Pipe)))
    }

    pub fn object(url: PathBuf, object: Object) -> Self {
        let name = shown(&url);
        Self::new(url, name, Some(object.size()), Content::Object(object))
    }

    fn new(path: PathBuf, name: String, size: Option<u64>, content: Content) -> Self {
        Self { folder_fields: folder_fields(&path), spool: Mutex::new(None), path, name, size, content }
    }

    pub fn as_object(&self) -> Option<&Object> {
        if let Content::Object(object) = &self.content { Some(object) } else { None }
    }

    /// The bytes from the start, counted in `progress`. A pipe gives any number of previews, then one full read.
    pub fn bytes<'i>(&'i self, is_preview: bool, progress: &'i AtomicU64) -> io::Result<Bytes<'i>> {
        Ok(match &self.content {
            Content::Object(object) => Box::new(Counted(object.stream(), progress)),
            Content::Pipe(pipe) => Box::new(Counted(PipeReader { pipe, position: 0, is_preview }, progress)),
            Content::File => Box::new(Counted(File::open(&self.path)?, progress)),
        })
    }

    /// The value that a folder gives to the field `name`.
    pub fn folder_value(&self, name: &str) -> Option<String> {
        let ranked = self
            .folder_fields
            .iter()
            .filter_map(|(key, value)| Some((field::matches_whole(name, key.as_bytes())?, value)));
        ranked.min_by_key(|&(found, _)| found).map(|(_, value)| value.clone())
    }
}

fn folder_fields(path: &Path) -> Vec<(String, String)> {
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let folders = path.parent().into_iter().flat_map(|parent| parent.iter().rev());
    folders
        .filter_map(|folder| folder.to_str()?.split_once('='))
        .map(|(key, value)| {
            (decoded(key), if value == "__HIVE_DEFAULT_PARTITION__" { String::new() } else { decoded(value) })
        })
        .collect()
}

struct PipeReader<'i> {
    pipe: &'i Mutex<Pipe>,
    position: usize,
    is_preview: bool,
}

impl Read for PipeReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut pipe = lock(self.pipe);
        let length = match pipe.previewed.get(self.position..) {
            Some(mut kept @ [_, ..]) => kept.read(buffer)?,
            _ if !self.is_preview => pipe.rest.read(buffer)?,
            _ if self.position >= limits::PIPE_PREVIEW_BYTES => return Err(io::Error::other("the preview is full")),
            _ => {
                let length = pipe.rest.read(buffer)?;
                pipe.previewed.extend_from_slice(&buffer[..length]);
                length
            }
        };
        self.position += length;
        Ok(length)
    }
}

struct Counted<'i, R>(R, &'i AtomicU64);

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        self.1.fetch_add(length as u64, Ordering::Relaxed);
        Ok(length)
    }
}
