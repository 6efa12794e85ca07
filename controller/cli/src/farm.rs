//! Where an order is run: in this process, or by a controller that is running elsewhere.

use farm_client::{Controller, News};
use farm_proto::Order;
use farm_store::{StoreError, StoredRun};

use crate::{
    embedded::Embedded,
    exit::Failure,
    storing,
    terminal::{self, Bar},
};

pub enum Farm {
    Embedded(Embedded),
    Remote(Controller),
}

impl Farm {
    /// Runs the order to its end.
    pub async fn run(&self, order: &Order) -> Result<StoredRun, Failure> {
        self.with_controller(order, async |controller| self.follow(&controller, &controller.submit(order).await?).await)
            .await
    }

    pub async fn with_controller<T>(
        &self,
        order: &Order,
        client: impl AsyncFnOnce(Controller) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        match self {
            Self::Embedded(embedded) => embedded.serve(order, client).await,
            Self::Remote(controller) => client(controller.clone()).await,
        }
    }

    /// The oldest first.
    pub async fn run_ids(&self) -> Result<Vec<String>, Failure> {
        match self {
            Self::Embedded(embedded) => embedded.store.run_ids().await.map_err(storing::failure),
            Self::Remote(controller) => Ok(controller.run_ids().await?),
        }
    }

    pub async fn open(&self, id: &str) -> Result<StoredRun, StoreError> {
        match self {
            Self::Embedded(embedded) => StoredRun::in_store(&embedded.store, id).await,
            Self::Remote(controller) => controller.open(id).await,
        }
    }

    /// Shows a run's progress until it ends, and opens it.
    pub async fn follow(&self, controller: &Controller, run: &str) -> Result<StoredRun, Failure> {
        let mut watcher =
            Watcher { is_remote: matches!(self, Self::Remote(_)), run: None, bar: None, waiting: String::new() };
        let manifest = controller.watch(run, |news| watcher.hear(news)).await;
        if manifest.as_ref().err().is_none_or(|status| status.code() == tonic::Code::FailedPrecondition) {
            watcher.run = None;
        }
        drop(watcher);
        self.open(&manifest?.run).await.map_err(storing::failure)
    }
}

/// If it is dropped before the run has ended, it says how to go on.
struct Watcher {
    is_remote: bool,
    run: Option<String>,
    bar: Option<Bar>,
    waiting: String,
}

impl Watcher {
    fn hear(&mut self, news: News) {
        match news {
            // A run that has finished already has no cells to show.
            News::Started(started) if self.bar.is_none() && started.cells > 0 => {
                let run = farm_report::clean_line(&started.place.unwrap_or_default().run);
                (self.bar, self.run) = (Some(Bar::of_cells(&run, started.cells)), Some(run));
            }
            News::Started(_) => {}
            News::Progress(progress) => {
                self.bar.iter().for_each(|bar| bar.advance(progress.done, format!(", {} failed", progress.failed)));
                if progress.waiting != self.waiting && !progress.waiting.is_empty() {
                    terminal::remark(&format!("Waiting for {}", progress.waiting));
                }
                self.waiting = progress.waiting;
            }
        }
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.bar = None;
        match (&self.run, self.is_remote) {
            (Some(run), true) => terminal::say(&format!(
                "Run {run} stays with the controller: `attach` follows it again, and `cancel` ends it."
            )),
            (Some(run), false) => {
                terminal::say(&format!("Run {run} is not finished; `psbt-farm resume {run}` goes on with it."))
            }
            (None, _) => {}
        }
    }
}
