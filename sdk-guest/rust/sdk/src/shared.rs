//! State that handlers share.

use std::cell::RefCell;

/// A value that several handlers use. It is `Copy`, so each `async move` closure can simply name it.
///
/// The value lives as long as the plugin, so make these in `init`, and use an `Rc` for anything short-lived. Access goes
/// through a closure, which makes it impossible to hold across an `.await`.
///
/// ```
/// let calls = pihost_sdk::Shared::new(0);
/// let count = move || calls.update(|calls| *calls += 1);
/// count();
/// assert_eq!(calls.get(), 1);
/// ```
#[derive(Debug)]
pub struct Shared<T: 'static>(&'static RefCell<T>);

impl<T> Shared<T> {
    /// Shares `value`.
    pub fn new(value: T) -> Self {
        Self(Box::leak(Box::new(RefCell::new(value))))
    }

    /// Looks at the value. Panics inside an `update` of the same value.
    #[track_caller]
    pub fn with<R>(self, look: impl FnOnce(&T) -> R) -> R {
        look(&self.0.borrow())
    }

    /// Changes the value. Panics inside a `with` or `update` of the same value.
    #[track_caller]
    pub fn update<R>(self, change: impl FnOnce(&mut T) -> R) -> R {
        change(&mut self.0.borrow_mut())
    }

    /// A copy of the value.
    #[track_caller]
    pub fn get(self) -> T
    where
        T: Clone,
    {
        self.with(T::clone)
    }

    /// Stores a new value.
    #[track_caller]
    pub fn set(self, value: T) {
        self.replace(value);
    }

    /// Stores a new value and returns the old one.
    #[track_caller]
    pub fn replace(self, value: T) -> T {
        self.0.replace(value)
    }
}

impl<T: Default> Default for Shared<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Shared<T> {}
