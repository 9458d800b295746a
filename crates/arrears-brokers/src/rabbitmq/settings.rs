//! A queue's settings, which its own arguments and its policy can both give.

use serde_json::Value;

#[derive(Clone, Copy)]
pub(super) struct Settings<'q> {
    pub(super) arguments: &'q Value,
    pub(super) policy: &'q Value,
}

impl<'q> Settings<'q> {
    /// The argument, or else the policy's.
    pub(super) fn get(self, name: &str) -> Option<&'q Value> {
        self.both(name).next()
    }

    /// The lower counts where both give one.
    pub(super) fn limit(self, name: &str) -> Option<u64> {
        self.both(name).filter_map(Value::as_u64).min()
    }

    fn both(self, name: &str) -> impl Iterator<Item = &'q Value> + use<'q> {
        self.arguments.get(format!("x-{name}")).into_iter().chain(self.policy.get(name))
    }
}
