//! An open device with its caches.

use std::sync::Arc;

use super::budget::Budgets;
#[cfg(feature = "compiler")]
use super::front_end::FrontEnd;
use crate::backend::{Backend, Executable};
use crate::{DeviceInfo, Options, Plan, Result, Statistics};

/// An open device, with the caches and the pool that its graphs share.
///
/// Clones are the same context, and any thread may use one. Graphs and frames keep it alive.
#[derive(Clone)]
pub struct Context(pub(super) Arc<ContextState>);

pub(super) struct ContextState {
    #[cfg(feature = "compiler")]
    pub front_end: FrontEnd,
    pub budgets: Budgets,
    pub backend: Arc<dyn Backend>,
}

impl Context {
    pub(crate) fn with_backend(backend: impl Backend, options: &Options) -> Self {
        Self(Arc::new(ContextState {
            #[cfg(feature = "compiler")]
            front_end: FrontEnd::new(options),
            budgets: Budgets::new(options),
            backend: Arc::new(backend),
        }))
    }

    /// The open device.
    pub fn device(&self) -> &DeviceInfo {
        self.backend().info()
    }

    /// The context's counters.
    pub fn statistics(&self) -> Statistics {
        Statistics {
            #[cfg(feature = "compiler")]
            plans: self.0.front_end.statistics(),
            ..self.backend().statistics()
        }
    }

    /// Writes the pipelines compiled so far to [`Options::cache_folder`], as dropping the context does.
    /// A failure goes to the log.
    pub fn save_cache(&self) {
        self.backend().save_cache();
    }

    pub(crate) fn backend(&self) -> &dyn Backend {
        &*self.0.backend
    }

    pub(super) fn prepare_plan(&self, plan: &Plan) -> Result<Box<dyn Executable>> {
        self.0.backend.clone().prepare(plan)
    }

    /// Whether the two are clones.
    pub(crate) fn ptr_eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl std::fmt::Debug for Context {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Context").field(&self.device().name).finish()
    }
}
