//! Runs jobs in parallel, on pixjit's own workers or on a pool that the application lends.
//!
//! A frame can take less time than waking a thread does. So the caller posts each job to an idle worker's mailbox, runs
//! the first job itself, and then takes back every job that no worker has started. Callers on several threads share the
//! workers, and nothing is allocated.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{AcqRel, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use std::sync::{Arc, Condvar, Mutex, OnceLock};
use std::thread::{self, JoinHandle, Thread};
use std::time::{Duration, Instant};
use std::{hint, ptr};

use super::{Options, ThreadPool};
use crate::lock::lock;

/// How long a thread polls before it sleeps. It spans the gap between two passes, or two frames of a tight loop.
const SPIN_DURATION: Duration = Duration::from_micros(50);
/// Each worker wakes this many others, so that the caller makes few system calls.
const WAKE_FAN_OUT: usize = 2;
/// The mailbox of a worker that can take a job.
const IDLE: *mut Assignment = ptr::null_mut();
/// The mailbox of a worker that is running a job.
const BUSY: *mut Assignment = ptr::without_provenance_mut(1);

type Job<'a> = &'a (dyn Fn(usize) + Sync);

/// A worker starts with the first job for it. All are joined on drop, so that an application can unload pixjit.
pub(crate) struct Threads {
    lent_pool: Option<ThreadPool>,
    shared: Arc<Shared>,
    handles: Mutex<Vec<JoinHandle<()>>>,
}

#[derive(Default)]
struct Shared {
    workers: Box<[Worker]>,
    is_stopping: AtomicBool,
    /// The callers that wait for `job_completed`.
    waiter_count: AtomicUsize,
    waiter_lock: Mutex<()>,
    job_completed: Condvar,
}

/// Aligned so that polling one mailbox does not contend with writes to another.
#[derive(Default)]
#[repr(align(128))]
struct Worker {
    /// [`IDLE`], [`BUSY`], or a job that has not started.
    mailbox: AtomicPtr<Assignment<'static>>,
    /// `None` if the thread could not be started.
    thread: OnceLock<Option<Thread>>,
}

/// One job for one worker, on the caller's stack.
struct Assignment<'a> {
    job: Job<'a>,
    index: usize,
    job_count: usize,
    is_complete: AtomicBool,
}

impl Threads {
    pub fn new(options: &Options) -> Self {
        let workers = (1..options.resolve_thread_count()).map(|_| Worker::default()).collect();
        Self {
            lent_pool: options.thread_pool.clone(),
            shared: Arc::new(Shared { workers, ..Shared::default() }),
            handles: Mutex::default(),
        }
    }

    /// It includes the calling thread.
    pub fn count(&self) -> usize {
        self.shared.workers.len() + 1
    }

    /// Calls `job` with each index below `job_count`, and returns when every call has. Any of the calls may run one
    /// after another, so they should take their work from a shared queue.
    pub fn run(&self, job_count: usize, job: Job) {
        if job_count.min(self.count()) <= 1 {
            return (0..job_count).for_each(job);
        }
        let panic = Mutex::new(None);
        let guarded_job = |index| {
            if let Err(payload) = catch_unwind(AssertUnwindSafe(|| job(index))) {
                *lock(&panic) = Some(payload);
            }
        };
        match &self.lent_pool {
            Some(pool) => pool(job_count, &guarded_job),
            None => self.run_from(1, 0, job_count, &guarded_job),
        }
        if let Some(payload) = lock(&panic).take() {
            resume_unwind(payload);
        }
    }

    /// Runs job 0 and the jobs from `index` on, with the workers from `first_worker` on. `job` does not panic.
    fn run_from(&self, index: usize, first_worker: usize, job_count: usize, job: Job) {
        let workers = &self.shared.workers;
        let assignment = Assignment { job, index, job_count, is_complete: false.into() };
        let address = (&raw const assignment).cast_mut().cast();
        let try_post = |&id: &usize| workers[id].mailbox.compare_exchange(IDLE, address, AcqRel, Relaxed).is_ok();
        let Some(id) = (index < job_count).then(|| (first_worker..workers.len()).find(try_post)).flatten() else {
            return [0].into_iter().chain(index..job_count).for_each(job);
        };
        workers[id].thread.get_or_init(|| self.start_worker(id));
        // If a busy worker was skipped, it will not wake its children.
        if id < WAKE_FAN_OUT || id >= index {
            workers[id].wake();
        }
        self.run_from(index + 1, id + 1, job_count, job);
        match workers[id].mailbox.compare_exchange(address, IDLE, AcqRel, Relaxed) {
            Ok(_) => job(index),
            Err(_) => self.shared.wait_for(&assignment),
        }
    }

    fn start_worker(&self, id: usize) -> Option<Thread> {
        let shared = self.shared.clone();
        let handle = thread::Builder::new().name("pixjit-worker".into()).spawn(move || shared.run_worker(id)).ok()?;
        Some(lock(&self.handles).push_mut(handle).thread().clone())
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        self.shared.is_stopping.store(true, SeqCst);
        self.shared.workers.iter().for_each(Worker::wake);
        lock(&self.handles).drain(..).for_each(|handle| drop(handle.join()));
    }
}

impl Worker {
    fn wake(&self) {
        self.thread.get().into_iter().flatten().for_each(Thread::unpark);
    }

    fn try_take_assignment(&self) -> Option<*const Assignment<'static>> {
        let take = |address: *mut _| (address != IDLE).then_some(BUSY);
        self.mailbox.try_update(AcqRel, Relaxed, take).ok().map(<*mut _>::cast_const)
    }
}

impl Shared {
    fn run_worker(&self, id: usize) {
        let worker = &self.workers[id];
        while !self.is_stopping.load(SeqCst) {
            let Some(assignment) = spin_until(|| worker.try_take_assignment()) else {
                thread::park();
                continue;
            };
            // SAFETY: the caller did not take the assignment back, so it keeps it alive until `is_complete` is set.
            let Assignment { job, index, job_count, .. } = unsafe { &*assignment };
            let children = self.workers.iter().take(job_count - 1).skip(WAKE_FAN_OUT * (id + 1));
            children.take(WAKE_FAN_OUT).for_each(Worker::wake);
            job(*index);
            worker.mailbox.store(IDLE, Release);
            // SAFETY: as above. This is the last access.
            unsafe { (*assignment).is_complete.store(true, SeqCst) };
            if self.waiter_count.load(SeqCst) > 0 {
                drop(lock(&self.waiter_lock));
                self.job_completed.notify_all();
            }
        }
    }

    fn wait_for(&self, assignment: &Assignment) {
        let is_complete = || assignment.is_complete.load(SeqCst);
        if spin_until(|| is_complete().then_some(())).is_none() {
            self.waiter_count.fetch_add(1, SeqCst);
            drop(self.job_completed.wait_while(lock(&self.waiter_lock), |()| !is_complete()));
            self.waiter_count.fetch_sub(1, SeqCst);
        }
    }
}

/// Returns the first value of `poll`, or `None` after [`SPIN_DURATION`].
fn spin_until<T>(poll: impl Fn() -> Option<T>) -> Option<T> {
    let mut start = None;
    loop {
        let value = poll();
        if value.is_some() || start.get_or_insert_with(Instant::now).elapsed() > SPIN_DURATION {
            return value;
        }
        hint::spin_loop();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    fn create_threads(thread_count: usize) -> Threads {
        Threads::new(&Options { thread_count, ..Options::default() })
    }

    #[test]
    fn each_job_runs_once_with_concurrent_callers() {
        let threads = create_threads(6);
        let run_rounds = || {
            for round in 0..3000 {
                let counts = Vec::from_iter((0..round % 9).map(|_| AtomicUsize::new(0)));
                threads.run(counts.len(), &|index| {
                    if round % 100 == index {
                        thread::sleep(2 * SPIN_DURATION);
                    }
                    counts[index].fetch_add(1, Relaxed);
                });
                assert!(counts.iter().all(|count| count.load(Relaxed) == 1), "{counts:?}");
            }
        };
        thread::scope(|scope| (0..3).for_each(|_| drop(scope.spawn(run_rounds))));
    }

    #[test]
    fn every_worker_takes_a_job_and_a_panic_reaches_the_caller() {
        let (threads, barrier) = (create_threads(3), Barrier::new(3));
        let job = |index| {
            barrier.wait();
            assert_ne!(index, 2);
        };
        for _ in 0..2 {
            assert!(catch_unwind(AssertUnwindSafe(|| threads.run(3, &job))).is_err());
        }
    }

    #[test]
    fn no_thread_starts_with_a_count_of_one_or_a_lent_pool() {
        let thread_pool: ThreadPool = Arc::new(|job_count, job| (0..job_count).for_each(job));
        let lending = Options { thread_count: 4, thread_pool: Some(thread_pool), ..Options::default() };
        for threads in [create_threads(1), Threads::new(&lending)] {
            let call_count = AtomicUsize::new(0);
            threads.run(4, &|_| _ = call_count.fetch_add(1, Relaxed));
            assert_eq!((call_count.into_inner(), lock(&threads.handles).len()), (4, 0));
        }
    }
}
