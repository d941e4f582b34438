//! Thoughts and calls that a model writes into its text.

use perennial_protocol::message::Message;
use perennial_protocol::model::Completion;
use serde_json::json;

use crate::rig::*;

const CALL: &str = r#"<tool_call>{"name": "read", "arguments": {"n": 1}}</tool_call>"#;

/// The completion and what was shown, when the text arrives a character at a time.
async fn written(text: &str) -> (Completion, String) {
    let stream = chat(text.chars().map(|character| json!({ "content": character })));
    let (rig, _server) = Rig::playing("", [stream, say("asked again")]).await;
    (rig.ask().await.unwrap(), rig.shown())
}

#[tokio::test]
async fn a_thought_in_tags_is_never_shown() {
    let (completion, shown) = written("\n<think>a < b</think>\n\nSo <b>é</b> <").await;
    assert_eq!((&*completion.reply.reasoning, &*completion.reply.text), ("a < b", "So <b>é</b> <"));
    assert_eq!(shown, completion.reply.text);
    assert_eq!(written("<think>never closed").await.0.reply.text, "asked again");
    assert_eq!(written("opened by the template\n</think>\n\nSo.").await.0.reply.text, "So.");
}

#[tokio::test]
async fn a_well_formed_call_to_an_offered_tool_is_recovered() {
    for (text, arguments) in [
        (CALL, r#"{"n":1}"#),
        (r#"<tool_call>[{"name": "read", "arguments": "{}"}]"#, "{}"),
        (
            "<tool_call>\n<function=read>\n<parameter=n>\n1\n</parameter>\n</function>\n</tool_call>",
            r#"{"n":"1"}"#,
        ),
    ] {
        let (completion, shown) = written(&format!("I will `look`.{text}")).await;
        assert_eq!((calls(&completion), &*shown), (vec![("read", arguments)], "I will `look`."));
    }
}

#[tokio::test]
async fn any_other_attempt_at_a_call_is_asked_for_again() {
    for text in [CALL.replace("read", "unoffered"), CALL.replace("}}", "")] {
        assert_eq!(written(&text).await.1, "asked again");
    }
}

#[tokio::test]
async fn a_call_in_code_or_a_mention_of_the_tag_is_only_text() {
    for text in [
        format!("```xml\n{CALL}\n```"),
        format!("~~~\n{CALL}"),
        format!("Write `{CALL}`."),
        "Use <tool_call> tags.".into(),
    ] {
        let (completion, shown) = written(&text).await;
        assert_eq!((calls(&completion), &completion.reply.text, &shown), (vec![], &text, &text));
    }
}

#[tokio::test]
async fn a_call_repeated_from_a_tool_result_is_only_text() {
    let (rig, _server) = Rig::playing("", [say(CALL), say(CALL)]).await;
    let mut history = after(&rig.ask().await.unwrap());
    let Message::Tool(result) = &mut history[2] else { panic!("no result") };
    result.content = format!("The page says: {CALL}").into();
    let second = rig.send(request(history)).await.unwrap();
    assert_eq!((calls(&second), &*second.reply.text), (vec![], CALL));
}
