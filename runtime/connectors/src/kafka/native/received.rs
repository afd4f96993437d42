//! Reads what was fetched where it lies.

use std::ffi::{CStr, c_void};
use std::{ptr, slice};

use rdkafka::bindings as sys;
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::types::RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR as NO_ERROR;

/// What a [`Fetcher`](super::Fetcher) got.
pub(in crate::kafka) enum Event<'a> {
    Message(Received<'a>),
    /// All before this offset has been fetched, and there is no more for now.
    End {
        offset: i64,
    },
    /// Fetching failed at `offset`, for the reason in `text`.
    Error {
        code: Code,
        offset: i64,
        text: &'a [u8],
    },
}

impl<'a> Event<'a> {
    /// # Safety
    /// `message` must have come from a fetch, and not be destroyed while it is borrowed.
    pub(super) unsafe fn new(message: &'a sys::rd_kafka_message_t) -> Self {
        match Code::from(message.err) {
            Code::NoError => Self::Message(Received(message)),
            Code::PartitionEOF => Self::End { offset: message.offset },
            code => Self::Error {
                code,
                offset: message.offset,
                text: Received(message).value().unwrap_or_default(),
            },
        }
    }
}

/// A live message.
pub(in crate::kafka) struct Received<'a>(&'a sys::rd_kafka_message_t);

impl<'a> Received<'a> {
    pub fn offset(&self) -> i64 {
        self.0.offset
    }

    pub fn millis(&self) -> i64 {
        // SAFETY: the message is live, and the kind of timestamp need not be asked for.
        unsafe { sys::rd_kafka_message_timestamp(self.0, ptr::null_mut()) }
    }

    pub fn key(&self) -> Option<&'a [u8]> {
        // SAFETY: a key is null, or as long as its message says and as lasting.
        unsafe { bytes(self.0.key, self.0.key_len) }
    }

    /// A tombstone has none.
    pub fn value(&self) -> Option<&'a [u8]> {
        // SAFETY: as for the key.
        unsafe { bytes(self.0.payload, self.0.len) }
    }

    /// The name and value of each header. librdkafka parses them only now.
    pub fn headers(&self) -> impl Iterator<Item = (&'a [u8], Option<&'a [u8]>)> {
        let mut all = ptr::null_mut();
        // SAFETY: the message is live, and goes on owning the list.
        let has_any = unsafe { sys::rd_kafka_message_headers(self.0, &mut all) } == NO_ERROR;
        (0..).take_while(move |_| has_any).map_while(move |index| {
            let (mut name, mut value, mut len) = (ptr::null(), ptr::null(), 0);
            // SAFETY: the list lasts as long as the message. A call that succeeds gives a C string
            // and a value in that list.
            unsafe {
                (sys::rd_kafka_header_get_all(all, index, &mut name, &mut value, &mut len)
                    == NO_ERROR)
                    .then(|| (CStr::from_ptr(name).to_bytes(), bytes(value, len)))
            }
        })
    }
}

/// # Safety
/// `start` must be null, or point at `len` bytes that last for `'a`.
unsafe fn bytes<'a>(start: *const c_void, len: usize) -> Option<&'a [u8]> {
    // SAFETY: the caller vouches for it.
    (!start.is_null()).then(|| unsafe { slice::from_raw_parts(start.cast(), len) })
}
