//! Keeps rows on their thread while they are inside a `lowLatency` region.

use millrace_dataflow::NodeId;

use super::{Site, routing};
use crate::draft::Route;
use crate::error::Result;

/// Checks the step's nodes, from `first` on. With one channel, a key needs no shuffle.
pub(super) fn keep_on_one_thread(site: &mut Site, first: NodeId) -> Result<()> {
    let region = &site.place.region;
    if site.step.queue.is_some() {
        let reason = format!("the region `{region}` has `lowLatency`, so rows may not wait in it");
        return Err(site.at.key("queue").error(reason));
    }
    let is_asked = routing::is_asked(site);
    for id in first..site.nodes.len() {
        let (earlier, later) = site.nodes.split_at_mut(id);
        let node = &mut later[0];
        for edge in &mut node.inputs {
            let sender = &earlier[edge.from.node].place;
            let stays = *sender == node.place && matches!(edge.route, Route::Together);
            if stays || sender.region != *region {
                continue;
            }
            if is_asked || site.place.width > 1 {
                return Err(site.at.error(format!(
                    "this step would shuffle rows among the channels of the region `{region}`, \
                     which has `lowLatency`; make it the first step of a region"
                )));
            }
            edge.route = Route::Together;
        }
    }
    Ok(())
}
