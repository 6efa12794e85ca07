//! The Job that builds what a controller without toolchains cannot.

use std::time::{Duration, Instant};

use kube::ResourceExt;

use crate::{Jobs, jobs::has_failed};

const INTERVAL: Duration = Duration::from_secs(1);

impl Jobs {
    /// Runs a builder on an errand to its end. It delivers what it built to the controller by itself.
    ///
    /// # Errors
    ///
    /// Says why it could not start, or failed.
    pub async fn run_builder(&self, errand: &str, say: impl Fn(String)) -> Result<(), String> {
        let _turn = self.builder_turn.lock().await;
        self.remove_builders().await?;
        let name = self.create(&self.settings.builder_job(&self.build, errand)).await?.name_any();
        let (mut troubled_since, mut said) = (None, String::new());
        let outcome = loop {
            tokio::time::sleep(INTERVAL).await;
            let job = self.list("builder").await?.into_iter().find(|job| job.name_any() == name);
            let job = job.ok_or_else(|| format!("{name} was deleted"))?;
            let trouble = self.trouble(&job).await?;
            troubled_since = trouble.as_ref().and(troubled_since.or(Some(Instant::now())));
            let is_hopeless =
                troubled_since.is_some_and(|since| since.elapsed().as_secs() >= self.settings.give_up_seconds);
            match (has_failed(&job), trouble) {
                (Some(false), _) => break Ok(()),
                (failed, trouble) if failed.is_some() || is_hopeless => {
                    break Err(trouble.unwrap_or_else(|| format!("{name} failed")));
                }
                (_, Some(trouble)) if trouble != said => {
                    say(format!("Waiting for the builder: {trouble}"));
                    said = trouble;
                }
                _ => {}
            }
        };
        self.remove_builders().await.and(outcome)
    }

    /// Also those of a request, or of a controller, that has ended.
    pub async fn remove_builders(&self) -> Result<(), String> {
        for job in self.list("builder").await? {
            self.delete(&job).await?;
        }
        Ok(())
    }
}
