//! The ways in which Kafka can lose a partition's position, and what a source does then.

use anyhow::anyhow;
use millrace_dataflow::{Context, Fault, Remark, Result};

use super::TopicPartition;

/// What a source does if Kafka no longer has the messages that it is to read next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnDataLoss {
    /// It stops the job.
    Fail,
    /// It says what is missing, and goes on with what there is.
    Skip,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Loss {
    /// The partition now begins here, past the position.
    Expired { beginning: i64 },
    /// The partition was cut back to here, before the position.
    Truncated { end: i64 },
    /// The topic's name now stands for another topic.
    Recreated,
}

impl Loss {
    /// What has become of the position `next` in a partition with these bounds, if anything.
    pub fn within(next: i64, beginning: i64, end: i64) -> Option<Self> {
        if next < beginning {
            Some(Self::Expired { beginning })
        } else {
            (next > end).then_some(Self::Truncated { end })
        }
    }

    /// Whether two ids that were seen under one name are those of different topics.
    pub fn is_recreation(before: Option<&String>, now: Option<&String>) -> bool {
        before.zip(now).is_some_and(|(before, now)| before != now)
    }

    fn cause(self, place: &TopicPartition, next: i64) -> String {
        let what = match self {
            Self::Expired { beginning } => {
                format!("offsets {next} to {} expired or were deleted unread", beginning - 1)
            }
            Self::Truncated { end } => format!("the partition was cut back to offset {end}"),
            Self::Recreated => format!(
                "the topic `{}` was deleted and created again, and what was unread went with it",
                place.topic
            ),
        };
        format!("Kafka no longer has offset {next} of {place}: {what}")
    }
}

impl OnDataLoss {
    /// Fails, or tells the user what is skipped.
    pub(super) fn face(
        self,
        loss: Loss,
        place: &TopicPartition,
        next: i64,
        context: &Context,
    ) -> Result<()> {
        let cause = loss.cause(place, next);
        if self == Self::Fail {
            return Err(Fault::fatal(anyhow!(
                "{cause}; to go on with what Kafka has, set `onDataLoss: skip`, or to begin again \
                 at `start`, set `checkpoint.reset: {{{}: LABEL}}`",
                context.step
            )));
        }
        let onward = match loss {
            Loss::Expired { beginning: offset } | Loss::Truncated { end: offset } => {
                format!("offset {offset}")
            }
            Loss::Recreated => "the beginning of the new topic".to_owned(),
        };
        context.remark(Remark::Notice(format!("{cause}; skipped to {onward}")));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_position_may_be_at_either_bound() {
        let losses = [4, 5, 9, 10].map(|next| Loss::within(next, 5, 9));
        let (expired, truncated) = (Loss::Expired { beginning: 5 }, Loss::Truncated { end: 9 });
        assert_eq!(losses, [Some(expired), None, None, Some(truncated)]);
    }

    #[test]
    fn a_topic_that_gains_an_id_in_an_upgrade_is_the_same() {
        let (one, other) = (Some(&"a".to_owned()), Some(&"b".to_owned()));
        let pairs = [(one, one), (None, one), (one, None), (one, other)];
        assert_eq!(pairs.map(|(a, b)| Loss::is_recreation(a, b)), [false, false, false, true]);
    }
}
