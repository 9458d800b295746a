//! What can go wrong with a request, and how it is put to the user.

use arrears_core::lag::{Cause, Unknown};
use kafka_protocol::ResponseError;

/// Why a request got no usable answer.
#[derive(Debug, Clone)]
pub enum Failure {
    /// The connection could not be made, or broke.
    Disconnected(String),
    /// TLS or the login failed, and will again until a setting changes.
    Refused(String),
    /// No answer came in time.
    TimedOut(String),
    /// The answer is over the size cap. Asking for less may help.
    TooLarge(String),
    /// The broker does not speak a version of the request that we do, or its answer makes no sense.
    Incompatible(String),
}

impl From<Failure> for Unknown {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Disconnected(reason) | Failure::TimedOut(reason) => Self::new(Cause::Unreachable, reason),
            Failure::Refused(reason) => Self::new(Cause::Denied, reason),
            Failure::TooLarge(reason) | Failure::Incompatible(reason) => Self::new(Cause::Unreadable, reason),
        }
    }
}

/// Turns an answer's error code into a reason. `permission` is the ACL that the request needs.
pub fn check(code: i16, permission: &str) -> Result<(), Unknown> {
    let Some(error) = ResponseError::try_from_code(code) else { return Ok(()) };
    Err(match error {
        ResponseError::TopicAuthorizationFailed
        | ResponseError::GroupAuthorizationFailed
        | ResponseError::ClusterAuthorizationFailed => {
            Unknown::new(Cause::Denied, format!("permission denied: this needs {permission}"))
        }
        ResponseError::UnknownTopicOrPartition | ResponseError::UnknownTopicId => {
            Unknown::new(Cause::Unreadable, "the broker does not know this topic or partition")
        }
        ResponseError::OffsetOutOfRange => {
            Unknown::new(Cause::Changing, "the records were deleted while they were being read")
        }
        _ => {
            let cause = if error.is_retriable() { Cause::Changing } else { Cause::Unreadable };
            Unknown::new(cause, format!("the broker answered {error:?}"))
        }
    })
}
