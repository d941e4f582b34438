//! A pointer to whichever incarnation of a child is alive: the inside of addresses and pools.

use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::watch;

use crate::Gone;

#[derive(Clone)]
pub(crate) struct Binding<T>(watch::Sender<Pointer<T>>);

struct Pointer<T> {
    target: Option<T>,
    /// Counts the targets so far, from 1.
    generation: u64,
    /// How many children may yet bind a target. `None` until the first is declared.
    claims: Option<usize>,
}

impl<T> Default for Binding<T> {
    fn default() -> Self {
        Self(watch::Sender::new(Pointer { target: None, generation: 0, claims: None }))
    }
}

impl<T: Clone> Binding<T> {
    pub fn current(&self) -> Option<T> {
        self.0.borrow().target.clone()
    }

    /// Waits for a target newer than the generation `seen`, and moves `seen` on to it.
    pub async fn next(&self, seen: &mut u64) -> Result<T, Gone> {
        let mut changes = self.0.subscribe();
        let pointer = changes
            .wait_for(|p| if p.target.is_some() { p.generation > *seen } else { p.claims == Some(0) })
            .await
            .map_err(|_| Gone)?;
        *seen = pointer.generation;
        pointer.target.clone().ok_or(Gone)
    }

    /// Waits until the target of this generation has been unbound.
    pub async fn lost(&self, generation: u64) {
        self.0.subscribe().wait_for(|p| p.target.is_none() || p.generation != generation).await.ok();
    }

    pub fn bind(&self, target: T) -> Bound<T> {
        let mut generation = 0;
        self.0.send_modify(|pointer| {
            pointer.target = Some(target);
            pointer.generation += 1;
            generation = pointer.generation;
        });
        Bound { binding: self.clone(), generation }
    }

    pub fn claim(&self) -> Claim<T> {
        let claim = Claim { binding: self.clone(), held: AtomicBool::new(false) };
        claim.hold(true);
        claim
    }
}

/// Keeps a target bound until it is dropped.
pub(crate) struct Bound<T> {
    binding: Binding<T>,
    generation: u64,
}

impl<T> Drop for Bound<T> {
    fn drop(&mut self) {
        let mut unbound = None;
        self.binding.0.send_modify(|p| unbound = p.target.take_if(|_| p.generation == self.generation));
    }
}

/// A child's word that it will be back. While any claim is held, callers wait rather than fail.
pub(crate) struct Claim<T> {
    pub binding: Binding<T>,
    held: AtomicBool,
}

impl<T> Claim<T> {
    pub fn hold(&self, held: bool) {
        self.binding.0.send_if_modified(|pointer| {
            let changed = self.held.swap(held, Ordering::Relaxed) != held;
            if changed {
                let claims = pointer.claims.get_or_insert(0);
                *claims = if held { *claims + 1 } else { *claims - 1 };
            }
            changed
        });
    }
}

impl<T> Drop for Claim<T> {
    fn drop(&mut self) {
        self.hold(false);
    }
}
