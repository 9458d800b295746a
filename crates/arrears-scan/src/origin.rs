//! Where a source's records come from.

use crate::files::Input;
use crate::formats::{Frame, TopicTable};

pub enum Origin {
    /// At least one.
    Files(Vec<Input>),
    Topic(Box<TopicTable>),
    Frame(Frame),
}

impl Origin {
    /// The files, which a topic or a frame has none of.
    pub fn files(&self) -> &[Input] {
        match self {
            Self::Files(inputs) => inputs,
            Self::Topic(_) | Self::Frame(_) => &[],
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
            (Self::Frame(_), _) => "the data".to_owned(),
        }
    }

    /// How much there is to read, in bytes, offsets or rows, unless some of it can be read only once.
    pub fn size(&self) -> Option<u64> {
        match self {
            Self::Files(inputs) => inputs.iter().map(|input| input.size).sum(),
            Self::Topic(table) => Some(table.topic.offsets()),
            Self::Frame(frame) => frame.rows(),
        }
    }
}
