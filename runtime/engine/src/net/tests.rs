//! Queues across a real connection, on loopback.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use millrace_dataflow::{Epoch, Result};
use tokio::net::TcpListener;
use tokio::sync::mpsc::{self, Receiver};
use tokio::task::JoinHandle;

use super::{Peers, Token, server};
use crate::exchange::{Message, QueueId, Switchboard};

const EPOCH: Epoch = Epoch { term: 2, assignment: 1 };

fn queue(epoch: Epoch, to_channel: usize) -> QueueId {
    QueueId { epoch, node: 1, input: 0, from_channel: 0, to_channel }
}

/// A worker whose token is `secret`, and its address.
async fn worker() -> (Arc<Switchboard>, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (switchboard, address) = (Arc::new(Switchboard::default()), listener.local_addr().unwrap());
    switchboard.begin(EPOCH);
    tokio::spawn(server::serve(listener, Token::new("secret"), switchboard.clone()));
    (switchboard, address.to_string())
}

fn pull(
    peers: &Arc<Peers>,
    at: &str,
    queue: QueueId,
) -> (Receiver<Message>, JoinHandle<Result<()>>) {
    let ((sender, receiver), peers, at) = (mpsc::channel(1), peers.clone(), at.to_owned());
    (receiver, tokio::spawn(async move { peers.pull(&at, queue, sender).await }))
}

#[tokio::test]
async fn a_stranger_and_an_earlier_epoch_are_refused() {
    let (_switchboard, address) = worker().await;
    let earlier = Epoch { term: 1, assignment: 9 };
    for (token, epoch, refusal) in [("guess", EPOCH, "token"), ("secret", earlier, "replaced")] {
        let (_, pulling) =
            pull(&Arc::new(Peers::new(Token::new(token))), &address, queue(epoch, 0));
        let fault = pulling.await.unwrap().unwrap_err().to_string();
        assert!(fault.contains(refusal), "{fault}");
    }
}

#[tokio::test]
async fn a_stalled_reader_stops_its_sender_and_no_other() {
    let (switchboard, address) = worker().await;
    let peers = Arc::new(Peers::new(Token::new("secret")));
    let [(mut stalled, _), (mut flowing, _)] =
        [0, 1].map(|to| pull(&peers, &address, queue(EPOCH, to)));
    let megabyte = Arc::new(Int64Array::from_value(7, 1 << 17)) as ArrayRef;
    let rows = Message::Rows(RecordBatch::try_from_iter([("n", megabyte)]).unwrap().into());

    let sender = switchboard.sender(queue(EPOCH, 0)).unwrap();
    let mut sent = 0;
    while sender.send_timeout(rows.clone(), Duration::from_millis(300)).await.is_ok() {
        sent += 1;
        assert!(sent < 32, "nothing holds the sender back");
    }
    switchboard.sender(queue(EPOCH, 1)).unwrap().send(rows).await.unwrap();
    assert!(matches!(flowing.recv().await, Some(Message::Rows(_))));

    drop(sender);
    while stalled.recv().await.is_some() {
        sent -= 1;
    }
    assert_eq!(sent, 0);
}
