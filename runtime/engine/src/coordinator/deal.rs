//! Deals key groups out to channels, and channels to workers.

use std::cmp::Reverse;

/// An owner for each of `count` items: as even as can be, and moving as few as can be.
///
/// `previous` gives the last owner of each item, as far as it goes. `owners` must not be empty.
pub fn deal<T: Copy + PartialEq>(count: usize, owners: &[T], previous: &[T]) -> Vec<T> {
    let place_of = |item: usize| owners.iter().position(|owner| previous.get(item) == Some(owner));
    let held_by: Vec<_> = (0..count).map(place_of).collect();

    // Those who hold the most get the shares that are one larger.
    let mut by_holdings = Vec::from_iter(0..owners.len());
    by_holdings.sort_by_cached_key(|&o| Reverse(held_by.iter().filter(|&&h| h == Some(o)).count()));
    let mut room = vec![count / owners.len(); owners.len()];
    by_holdings.iter().take(count % owners.len()).for_each(|&owner| room[owner] += 1);

    let mut keep = |owner: &usize| room[*owner].checked_sub(1).map(|r| room[*owner] = r).is_some();
    let kept: Vec<_> = held_by.into_iter().map(|holder| holder.filter(&mut keep)).collect();
    let mut vacancies = room.iter().enumerate().flat_map(|(o, &left)| std::iter::repeat_n(o, left));
    let fill = |owner: Option<usize>| owner.or_else(|| vacancies.next()).expect("a share for each");
    kept.into_iter().map(fill).map(|owner| owners[owner]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rescale_is_even_and_moves_no_more_than_it_must() {
        const ITEMS: usize = 100;
        for (from, to) in (1..12).flat_map(|from| (1..12).map(move |to| (from, to))) {
            let before = deal(ITEMS, &Vec::from_iter(0..from), &[]);
            let after = deal(ITEMS, &Vec::from_iter(0..to), &before);
            for owner in 0..to {
                let share = after.iter().filter(|&&o| o == owner).count();
                assert!((ITEMS / to..=ITEMS.div_ceil(to)).contains(&share), "{from} to {to}");
            }
            // An item moves only away from an owner that is gone, or to one that is new.
            let moves = before.iter().zip(&after).filter(|(old, new)| old != new);
            assert!(
                moves.into_iter().all(|(&old, &new)| old >= to || new >= from),
                "{from} to {to}"
            );
        }
    }

    #[test]
    fn a_spare_worker_displaces_none() {
        assert_eq!(deal(2, &[1, 5, 7], &[7, 5]), [7, 5]);
    }
}
