//! librdkafka's batch calls, which take far less CPU time than a call for each message.
//!
//! Each type here owns its client beside the handles that it got from it, and destroys those
//! first. No pointer leaves this module, and borrowed bytes do not outlive their message.

mod description;
mod fetcher;
mod received;
mod sender;

use std::ffi::CString;
use std::ptr::{self, NonNull};
use std::time::Duration;

use rdkafka::bindings as sys;
use rdkafka::error::RDKafkaErrorCode as Code;

pub(super) use self::description::{TopicId, topic_ids};
pub(super) use self::fetcher::Fetcher;
pub(super) use self::received::{Event, Received};
pub(super) use self::sender::Sender;

/// A counted reference to a topic. A client gives the same address for the same name.
struct TopicHandle(NonNull<sys::rd_kafka_topic_t>);

// SAFETY: librdkafka's topics may be used from any thread.
unsafe impl Send for TopicHandle {}

impl TopicHandle {
    /// # Safety
    /// `client` must be live, and outlive the handle.
    unsafe fn new(client: *mut sys::rd_kafka_t, name: &str) -> Result<Self, Code> {
        let name = CString::new(name).map_err(|_| Code::InvalidTopic)?;
        // SAFETY: the name is copied, and a null configuration stands for the client's.
        let topic = unsafe { sys::rd_kafka_topic_new(client, name.as_ptr(), ptr::null_mut()) };
        NonNull::new(topic).map(Self).ok_or_else(last_error)
    }
}

impl Drop for TopicHandle {
    fn drop(&mut self) {
        // SAFETY: this gives up the one reference that `new` took.
        unsafe { sys::rd_kafka_topic_destroy(self.0.as_ptr()) }
    }
}

fn last_error() -> Code {
    // SAFETY: this reads a variable of the calling thread.
    unsafe { sys::rd_kafka_last_error() }.into()
}

fn millis(span: Duration) -> i32 {
    span.as_millis().try_into().unwrap_or(i32::MAX)
}
