//! A better title than a conversation's first words, where the owner has named a model for such work.

use perennial_protocol::{
    envelope::{Attendance, Body, Envelope, Kind, Settings},
    message::Message,
    model::Request,
    session::Refusal,
    store::Op,
    text,
};

use crate::{
    machine::{State, TITLE_CHARS},
    prompt,
    scene::Scene,
};

const INSTRUCTIONS: &str =
    "Give this conversation a title of at most six words, in its language. Reply with the title alone.";

/// The work of naming a session whose first turn has just ended, if it is to be named.
pub fn improve(scene: &Scene, state: &State) -> Option<impl Future<Output = ()> + use<>> {
    let is_watched = state.charter.kind == Kind::Chat && scene.facts.terms.attendance == Attendance::Present;
    let request = prompt::without_context(state.history.opening()?.message.text());
    let is_unnamed = state.turns == 1 && state.settings.title == Some(text::line(request, TITLE_CHARS));
    let (scene, request) = (scene.clone(), text::clip(request, 1000).into_owned());
    (is_watched && is_unnamed && scene.config.aux_model.is_some()).then_some(async move {
        if let Err(why) = name(&scene, request).await {
            tracing::debug!(session = %scene.facts.session, "no title: {why}");
        }
    })
}

async fn name(scene: &Scene, request: String) -> Result<(), Refusal> {
    let (env, facts) = (&scene.kit.env, &scene.facts);
    let request = Request::auxiliary(&facts.session, INSTRUCTIONS, Message::User(request.into()));
    let completion =
        env.model.ask(request, &|_| {}).await.map_err(|error| Refusal::Unavailable(error.to_string()))?;
    let title = text::line(completion.reply.text.trim().trim_matches('"'), TITLE_CHARS);
    let envelope = Envelope::new(
        facts.sender.clone(),
        Body::Configure(Settings { title: Some(title), ..Settings::default() }),
    );
    let put = Op::Put { stream: facts.session.stream(), envelope };
    Ok(env.store.commit(vec![put, env.spend(facts, &completion.model, completion.usage)]).await?)
}
