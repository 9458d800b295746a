//! Where a source's records come from.

use crate::files::Input;
use crate::formats::TopicTable;

pub enum Origin {
    /// At least one.
    Files(Vec<Input>),
    Topic(Box<TopicTable>),
}

impl Origin {
    /// The files, which a topic has none of.
    pub fn files(&self) -> &[Input] {
        match self {
            Self::Files(inputs) => inputs,
            Self::Topic(_) => &[],
        }
    }

    /// The whole in a few words, for messages.
    pub fn name(&self) -> String {
        match self {
            Self::Files(inputs) if inputs.len() > 1 => format!("{} and {} more", inputs[0].name, inputs.len() - 1),
            _ => self.part_name(None),
        }
    }

    /// One file or partition, by its number.
    pub fn part_name(&self, part: Option<usize>) -> String {
        match (self, part) {
            (Self::Files(inputs), _) => inputs[part.unwrap_or(0)].name.clone(),
            (Self::Topic(table), Some(partition)) => format!("{}, partition {partition}", table.topic.name()),
            (Self::Topic(table), None) => table.topic.name().to_owned(),
        }
    }

    /// How much there is to read, in bytes or in offsets, unless some of it is a pipe.
    pub fn size(&self) -> Option<u64> {
        match self {
            Self::Files(inputs) => inputs.iter().map(|input| input.size).sum(),
            Self::Topic(table) => Some(table.topic.offsets()),
        }
    }
}
