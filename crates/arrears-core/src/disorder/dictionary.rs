//! Many short texts in little memory.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// A list of texts in one buffer.
#[derive(Debug, Clone, Default)]
pub struct Texts {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Texts {
    /// Appends a text and returns its index.
    #[inline]
    pub fn push(&mut self, text: &[u8]) -> u32 {
        self.bytes.extend_from_slice(text);
        self.ends.push(self.bytes.len());
        (self.ends.len() - 1) as u32
    }

    /// The text at an index.
    #[inline]
    pub fn get(&self, index: u32) -> &[u8] {
        let index = index as usize;
        let start = index.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        &self.bytes[start..self.ends[index]]
    }

    /// How many texts there are.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// The memory that they take.
    pub fn size_bytes(&self) -> usize {
        self.bytes.len() + size_of_val(self.ends.as_slice())
    }
}

/// Numbers distinct texts from zero, in the order that they are first seen.
#[derive(Debug, Clone, Default)]
pub struct Dictionary {
    texts: Texts,
    ids: HashTable<u32>,
    hasher: RandomState,
}

impl Dictionary {
    /// The id of a text that has been seen.
    #[inline]
    pub fn find(&self, text: &[u8]) -> Option<u32> {
        self.ids.find(self.hasher.hash_one(text), |&id| self.texts.get(id) == text).copied()
    }

    /// The id of a text, new if need be.
    #[inline]
    pub fn intern(&mut self, text: &[u8]) -> u32 {
        self.find(text).unwrap_or_else(|| {
            let id = self.texts.push(text);
            self.ids.insert_unique(self.hasher.hash_one(text), id, |&id| self.hasher.hash_one(self.texts.get(id)));
            id
        })
    }

    /// Frees the index once no more texts will come. Ids still give their names, but no text can be found.
    pub fn close(&mut self) {
        self.ids = HashTable::new();
    }

    /// The texts, by id.
    pub fn texts(&self) -> &Texts {
        &self.texts
    }

    /// A text for display. Bytes that are not UTF-8 are escaped, so that different texts stay different.
    pub fn name(&self, id: u32) -> String {
        let chunks = self.texts.get(id).utf8_chunks();
        chunks.map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii())).collect()
    }
}
