//! Finds the actors that stay degraded.

use std::time::Duration;

use perennial_env::{Env, tell_owner};
use perennial_protocol::text;
use perennial_supervisor::{Node, State, Tree};

/// What mends itself within this is not worth a message.
const GRACE: Duration = Duration::from_secs(30);
/// Many at once have one cause, and a few show it.
const MAX_AT_ONCE: usize = 5;

/// Tells the owner of each, once a day at most.
pub async fn report(env: Env, tree: Tree) {
    let mut events = tree.events();
    loop {
        let notice = |node: &Node| {
            let why = env.live.scrub(node.last_failure.as_deref().unwrap_or("it gave no reason"));
            let notice = format!("{} is degraded: {}", node.path, text::line(&why, 500));
            tell_owner(format!("degraded/{}/{}", env.today(), text::head(&node.path, 100)), notice)
        };
        let notices: Vec<_> = lasting(&tree, GRACE).await.iter().take(MAX_AT_ONCE).map(notice).collect();
        if !notices.is_empty()
            && let Err(error) = env.store.commit(notices).await
        {
            tracing::warn!("cannot report a degraded actor: {error}");
        }
        while events.recv().await.is_ok_and(|event| event.state != State::Degraded) {}
        events = events.resubscribe();
    }
}

/// Those that are degraded now, and again after `grace`.
async fn lasting(tree: &Tree, grace: Duration) -> Vec<Node> {
    let degraded = async || tree.snapshot().await.into_iter().filter(|node| node.state == State::Degraded);
    let before: Vec<_> = degraded().await.map(|node| node.path).collect();
    if !before.is_empty() {
        tokio::time::sleep(grace).await;
    }
    degraded().await.filter(|node| before.contains(&node.path)).collect()
}

#[cfg(test)]
mod tests {
    use perennial_supervisor::{Address, Child, Context, Supervisor};
    use ractor::{Actor, ActorProcessingErr, ActorRef};

    use super::*;

    #[derive(Clone)]
    struct Ailing(Option<&'static str>);

    impl Actor for Ailing {
        type Msg = ();
        type State = ();
        type Arguments = Context;

        async fn pre_start(&self, _: ActorRef<()>, context: Context) -> Result<(), ActorProcessingErr> {
            context.degraded(self.0.map(Into::into));
            Ok(())
        }
    }

    #[tokio::test]
    async fn only_an_actor_that_stays_degraded_is_found() {
        let child = |name, ailment| Child::worker(name, &Address::new(), Ailing(ailment));
        let root =
            Supervisor::one_for_one("root").child(child("well", None)).child(child("ill", Some("no token")));
        let tree = root.start().await.unwrap();
        let found = lasting(&tree, Duration::from_millis(1)).await;
        let found: Vec<_> =
            found.iter().map(|node| (node.path.as_str(), node.last_failure.as_deref())).collect();
        assert_eq!(found, [("ill", Some("no token"))]);
    }
}
