//! Asks for the ids of topics, which the rdkafka crate has no call for.

use std::ffi::{CStr, CString, c_char};
use std::slice;
use std::time::Duration;

use rdkafka::bindings as sys;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::RDKafkaErrorCode as Code;

use super::millis;
use crate::kafka::listener::Listener;

/// A topic's id as Kafka's tools show it, or the broker's reason for giving none. Before version
/// 2.8, topics had no ids.
pub(in crate::kafka) type TopicId = Result<Option<String>, Code>;

/// The id of each of these distinct topics, from `broker` or else from the cluster's controller.
pub(in crate::kafka) fn topic_ids(
    consumer: &BaseConsumer<Listener>,
    topics: &[&str],
    broker: Option<i32>,
    patience: Duration,
) -> Result<Vec<TopicId>, Code> {
    let names = topics.iter().map(|&topic| CString::new(topic).map_err(|_| Code::InvalidTopic));
    let names: Vec<_> = names.collect::<Result<_, _>>()?;
    let mut names = Vec::from_iter(names.iter().map(|name| name.as_ptr()));
    let (client, mut why) = (consumer.client().native_ptr(), [0 as c_char; 128]);
    // SAFETY: the client is live, the request copies the names and the options, and all that is
    // made here is destroyed once. The queue gets exactly one event, at the latest at the timeout.
    unsafe {
        let topics = sys::rd_kafka_TopicCollection_of_topic_names(names.as_mut_ptr(), names.len());
        let operation = sys::rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_DESCRIBETOPICS;
        let options = sys::rd_kafka_AdminOptions_new(client, operation);
        let (why, room) = (why.as_mut_ptr(), why.len());
        sys::rd_kafka_AdminOptions_set_request_timeout(options, millis(patience), why, room);
        if let Some(broker) = broker {
            sys::rd_kafka_AdminOptions_set_broker(options, broker, why, room);
        }
        let queue = sys::rd_kafka_queue_new(client);
        sys::rd_kafka_DescribeTopics(client, topics, options, queue);
        let answer = sys::rd_kafka_queue_poll(queue, -1);
        let ids = ids_in(answer);
        sys::rd_kafka_event_destroy(answer);
        sys::rd_kafka_queue_destroy(queue);
        sys::rd_kafka_AdminOptions_destroy(options);
        sys::rd_kafka_TopicCollection_destroy(topics);
        ids
    }
}

/// # Safety
/// `answer` must be the live result of describing topics.
unsafe fn ids_in(answer: *mut sys::rd_kafka_event_t) -> Result<Vec<TopicId>, Code> {
    // SAFETY: the answer owns its descriptions, of which there are as many as it says.
    unsafe {
        match Code::from(sys::rd_kafka_event_error(answer)) {
            Code::NoError => {}
            code => return Err(code),
        }
        let (result, mut count) = (sys::rd_kafka_event_DescribeTopics_result(answer), 0);
        let all = sys::rd_kafka_DescribeTopics_result_topics(result, &mut count);
        let all = if count == 0 { &[] } else { slice::from_raw_parts(all, count) };
        Ok(all.iter().map(|&description| id_in(description)).collect())
    }
}

/// # Safety
/// `description` must be live, or null for a topic that the broker has left out.
unsafe fn id_in(description: *const sys::rd_kafka_TopicDescription_t) -> TopicId {
    const NO_ID: &str = "AAAAAAAAAAAAAAAAAAAAAA";
    if description.is_null() {
        return Err(Code::UnknownTopicOrPartition);
    }
    // SAFETY: the description owns its error, its id and the id's text, which is copied.
    unsafe {
        let error = sys::rd_kafka_TopicDescription_error(description);
        if !error.is_null() {
            return Err(sys::rd_kafka_error_code(error).into());
        }
        let id = sys::rd_kafka_Uuid_base64str(sys::rd_kafka_TopicDescription_topic_id(description));
        let id = CStr::from_ptr(id).to_string_lossy().replace('+', "-").replace('/', "_");
        Ok((id != NO_ID).then_some(id))
    }
}
