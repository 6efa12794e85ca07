//! Which pods to start for the shards that wait.

use std::collections::BTreeSet;

use farm_proto::Digest;

pub(crate) type Bundles = BTreeSet<Digest>;

/// Starting a pod takes about as long as this many shards do.
const SHARDS_PER_POD: usize = 6;

/// The bundles of each new pod, given those of the pods that there are. `shards` are the most urgent first.
///
/// A pod has at most `most_bundles`, unless one shard alone needs more.
pub(crate) fn pack(shards: &[Bundles], pods: &[Bundles], room: usize, most_bundles: usize) -> Vec<Bundles> {
    let mut spare: Vec<_> = pods.iter().map(|pod| (pod.clone(), SHARDS_PER_POD)).collect();
    for (place, shard) in shards.iter().enumerate() {
        if let Some((_, spare)) = spare.iter_mut().find(|(pod, spare)| *spare > 0 && shard.is_subset(pod)) {
            *spare -= 1;
        } else if spare.len() < pods.len() + room {
            // With all that fits of what later shards need, so that it stays useful.
            let mut pod = shard.clone();
            for later in shards[place..].iter().chain(&shards[..place]) {
                if pod.len() + later.difference(&pod).count() <= most_bundles {
                    pod.extend(later);
                }
            }
            spare.push((pod, SHARDS_PER_POD - 1));
        }
    }
    spare.into_iter().skip(pods.len()).map(|(pod, _)| pod).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bundles(numbers: impl IntoIterator<Item = u8>) -> Bundles {
        numbers.into_iter().map(|number| Digest::of([number])).collect()
    }

    #[test]
    fn pods_grow_with_the_queue_up_to_the_limit() {
        let shards = |count| vec![bundles([1, 2]); count];
        assert_eq!([0, 1, 6, 7, 100].map(|count| pack(&shards(count), &[], 4, 20).len()), [0, 1, 1, 2, 4]);
        assert_eq!(pack(&shards(6), &[bundles([1, 2, 3])], 4, 20), []);
        assert_eq!(pack(&shards(1), &[bundles([1])], 4, 20), [bundles([1, 2])]);
    }

    #[test]
    fn a_sweep_of_a_hundred_releases_is_served_by_pods_of_a_bounded_size() {
        let mut shards: Vec<_> =
            (100..200).flat_map(|release| (0..15).map(move |partner| bundles([release, partner]))).collect();
        let mut started = 0;
        while !shards.is_empty() {
            let pods = pack(&shards, &[], 1, 20);
            assert!(pods.len() == 1 && pods[0].len() <= 20);
            shards.retain(|shard| !shard.is_subset(&pods[0]));
            started += 1;
        }
        assert_eq!(started, 20);
    }
}
