//! A thread-safe LRU cache with a weight limit.
//!
//! Input: a key and a function that computes its value. Output: the shared value, or the function's error.
//!
//! Invariants: concurrent requests for one key compute it once; errors are not cached; the total weight never exceeds
//! the capacity; values are computed and dropped outside the lock.

use std::hash::Hash;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use lru::LruCache;

use crate::Result;
use crate::lock::lock;

/// The counters of one cache.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CacheStatistics {
    /// Requests that found their value.
    pub hits: u64,
    /// Values that had to be computed.
    pub misses: u64,
    /// Values evicted to stay within the capacity.
    pub evictions: u64,
    /// Values currently cached.
    pub entries: usize,
    /// Time spent computing values.
    pub time: Duration,
}

/// The weight of an entry with this many instructions, where a typical entry weighs 1.
pub(crate) fn weigh_code(instruction_count: usize) -> usize {
    1 + instruction_count / 4096
}

/// Keeps the values used most recently. Keys are compared in full, not only by hash, and a value outlives its eviction
/// for as long as a reference to it exists.
pub(crate) struct Cache<K, V> {
    capacity: usize,
    /// Returns the weight of an entry, in the unit of `capacity`.
    weigh: fn(&K, &V) -> usize,
    state: Mutex<State<K, V>>,
}

/// A value that one thread computes while others wait for it.
type Pending<V> = Arc<OnceLock<Result<Arc<V>>>>;

struct State<K, V> {
    entries: LruCache<K, Arc<V>, ahash::RandomState>,
    /// The values being computed, at most one per thread.
    pending: Vec<(K, Pending<V>)>,
    total_weight: usize,
    statistics: CacheStatistics,
}

impl<K: Hash + Eq, V> State<K, V> {
    fn get(&mut self, key: &K) -> Option<Arc<V>> {
        self.entries.get(key).cloned().inspect(|_| self.statistics.hits += 1)
    }
}

impl<K: Hash + Eq + Clone, V> Cache<K, V> {
    pub fn new(capacity: usize, weigh: fn(&K, &V) -> usize) -> Self {
        let entries = LruCache::unbounded_with_hasher(ahash::RandomState::new());
        let state = State { entries, pending: Vec::new(), total_weight: 0, statistics: CacheStatistics::default() };
        Self { capacity, weigh, state: Mutex::new(state) }
    }

    /// The value of `key`, if it is cached.
    pub fn get(&self, key: &K) -> Option<Arc<V>> {
        lock(&self.state).get(key)
    }

    /// The value of `key`. On a miss, one of the requesting threads calls `make` while the others wait.
    pub fn get_or_try_insert_with(&self, key: &K, make: impl FnOnce() -> Result<V>) -> Result<Arc<V>> {
        let mut state = lock(&self.state);
        if let Some(value) = state.get(key) {
            return Ok(value);
        }
        let pending =
            if let Some(pending) = state.pending.iter().find(|(other, _)| other == key).map(|(_, cell)| cell.clone()) {
                state.statistics.hits += 1;
                pending
            } else {
                let pending = Pending::default();
                state.statistics.misses += 1;
                state.pending.push((key.clone(), pending.clone()));
                pending
            };
        drop(state);
        let result = pending.get_or_init(|| {
            let start = Instant::now();
            let result = make().map(Arc::new);
            self.complete_pending(&pending, result.as_ref().ok(), start.elapsed());
            result
        });
        result.clone()
    }

    /// The weight of an entry, capped so that a single entry always fits in a non-zero capacity.
    fn capped_weight(&self, key: &K, value: &V) -> usize {
        (self.weigh)(key, value).min(self.capacity.max(1))
    }

    /// Removes `pending` from the pending list and, if it succeeded, inserts its `value` and evicts as needed.
    fn complete_pending(&self, pending: &Pending<V>, value: Option<&Arc<V>>, time: Duration) {
        // Declared first, so that slow destructors run after the lock is released.
        let mut evicted = Vec::new();
        let mut state = lock(&self.state);
        state.statistics.time += time;
        let key = state.pending.extract_if(.., |(_, cell)| Arc::ptr_eq(cell, pending)).next();
        let (Some((key, _)), Some(value)) = (key, value) else { return };
        state.total_weight += self.capped_weight(&key, value);
        state.entries.put(key, value.clone());
        while state.total_weight > self.capacity
            && let Some((key, value)) = state.entries.pop_lru()
        {
            state.total_weight -= self.capped_weight(&key, &value);
            state.statistics.evictions += 1;
            evicted.push(value);
        }
    }

    pub fn statistics(&self) -> CacheStatistics {
        let state = lock(&self.state);
        CacheStatistics { entries: state.entries.len(), ..state.statistics }
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;
    use crate::{Error, ErrorKind};

    #[test]
    fn least_recently_used_entries_are_evicted_to_fit_the_capacity() {
        let cache = Cache::new(4, |_: &&str, weight: &usize| *weight);
        let held = cache.get_or_try_insert_with(&"b", || Ok(2)).unwrap();
        cache.get_or_try_insert_with(&"a", || Ok(1)).unwrap();
        cache.get_or_try_insert_with(&"c", || Ok(1)).unwrap();
        cache.get(&"a").unwrap();
        cache.get_or_try_insert_with(&"d", || Ok(3)).unwrap();
        assert_eq!(["a", "b", "c", "d"].map(|key| cache.get(&key).is_some()), [true, false, false, true]);
        assert_eq!((*held, cache.statistics().evictions), (2, 2));
    }

    #[test]
    fn an_error_is_not_cached_and_evicts_nothing() {
        let cache = Cache::new(1, |_: &u8, _: &u8| 1);
        cache.get_or_try_insert_with(&1, || Ok(1)).unwrap();
        cache.get_or_try_insert_with(&2, || Err(Error::new(ErrorKind::Text, "wrong"))).unwrap_err();
        assert!(cache.get(&1).is_some());
        assert_eq!(*cache.get_or_try_insert_with(&2, || Ok(7)).unwrap(), 7);
    }

    #[test]
    fn concurrent_misses_compute_one_value() {
        let cache = Cache::new(1, |_: &u8, _: &usize| 1);
        let request_value = |thread: usize| {
            let wait_for_other_requests = || {
                while cache.statistics().hits < 7 {
                    thread::yield_now();
                }
                Ok(thread)
            };
            *cache.get_or_try_insert_with(&0, wait_for_other_requests).unwrap()
        };
        let values = thread::scope(|scope| {
            [0, 1, 2, 3, 4, 5, 6, 7].map(|n| scope.spawn(move || request_value(n))).map(|t| t.join())
        });
        let values = values.map(Result::unwrap);
        assert_eq!((values, cache.statistics().misses), ([values[0]; 8], 1));
    }
}
