//! The checkpoints that have been reported, and the savepoint that is awaited.

use super::action::Action;
use super::outbox::Outbox;

#[derive(Debug)]
pub(super) struct Checkpoints {
    latest: Option<u64>,
    last_failed: Option<u64>,
    /// The request for a savepoint that is awaited.
    savepoint: Option<u32>,
    last_request: u32,
}

impl Checkpoints {
    /// Requests are numbered from above `last_request`.
    pub(super) fn new(resume_from: Option<u64>, last_request: u32) -> Self {
        Self { latest: resume_from, last_failed: None, savepoint: None, last_request }
    }

    /// The one that a task would resume from now.
    #[inline]
    pub(super) fn latest(&self) -> Option<u64> {
        self.latest
    }

    /// Says whether that is news.
    pub(super) fn complete(&mut self, checkpoint: u64) -> bool {
        let is_news = Some(checkpoint) > self.latest;
        self.latest = self.latest.max(Some(checkpoint));
        is_news
    }

    /// Says whether that is news.
    pub(super) fn fail(&mut self, checkpoint: u64) -> bool {
        let is_news = Some(checkpoint) > self.latest.max(self.last_failed);
        self.last_failed = self.last_failed.max(Some(checkpoint));
        is_news
    }

    #[inline]
    pub(super) fn awaits_savepoint(&self) -> bool {
        self.savepoint.is_some()
    }

    pub(super) fn request_savepoint(&mut self, outbox: &mut Outbox) -> u32 {
        self.last_request += 1;
        let request = *self.savepoint.insert(self.last_request);
        outbox.act(Action::TakeSavepoint { request });
        request
    }

    /// Takes the answer to `request`, with the savepoint's number if there is one. Says whether it
    /// was awaited.
    pub(super) fn answer(&mut self, request: u32, checkpoint: Option<u64>) -> bool {
        let was_awaited = self.savepoint.take_if(|awaited| *awaited == request).is_some();
        self.latest = checkpoint.filter(|_| was_awaited).or(self.latest);
        was_awaited
    }

    pub(super) fn abort_savepoint(&mut self, outbox: &mut Outbox) {
        if let Some(request) = self.savepoint.take() {
            outbox.act(Action::AbortSavepoint { request });
        }
    }
}
