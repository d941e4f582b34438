use std::{fs, path::Path};

use axum::http::StatusCode;
use perennial_inference::{PrepareError, install, prepare};

use crate::{MODEL, World, hub::Fault, stories, tiny, user};

const KEPT: [&str; 2] = ["SmolLM2-135M-Instruct.gguf", "SmolLM2-135M-Instruct.lock"];

fn names(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

stories! {
    async fn two_downloads_at_once_fetch_once_and_keep_only_the_quantised_file() {
        let world = World::empty("folder = 'my models'").await;
        let source = world.hub.publish(tiny::llama());

        tokio::try_join!(install(&world.live, &source), install(&world.live, &source)).unwrap();

        assert_eq!(world.hub.offsets(), [0]);
        assert_eq!(names(&world.home().join("my models")), KEPT);
        assert!(fs::metadata(source.path(&world.live.config())).unwrap().len() < source.weights.bytes);
    }

    async fn a_download_goes_on_from_where_it_stopped() {
        let world = World::empty("").await;
        let source = world.hub.publish(tiny::llama());
        world.hub.suffer([Fault::CutAfter(1000), Fault::CutAfter(500), Fault::Refuse(StatusCode::BAD_GATEWAY)]);

        let error = install(&world.live, &source).await.unwrap_err().to_string();
        assert!(error.contains("502") && error.contains("HF_ENDPOINT"), "{error}");
        assert!(world.ask(&[user("Hi")]).await.is_err());

        install(&world.live, &source).await.unwrap();
        assert_eq!(world.hub.offsets(), [0, 1000, 1500, 1500]);
        world.ask(&[user("Hi")]).await.unwrap();
    }

    async fn a_mirror_that_ignores_ranges_still_gives_a_whole_file() {
        let world = World::empty("").await;
        world.hub.suffer([Fault::CutAfter(1000), Fault::IgnoreRange]);
        install(&world.live, &world.hub.publish(tiny::llama())).await.unwrap();
        assert_eq!(world.hub.offsets(), [0, 1000]);
    }

    async fn a_file_that_is_not_the_published_one_is_discarded() {
        let world = World::empty("").await;
        let source = world.hub.publish(tiny::llama());
        world.hub.suffer([Fault::Corrupt]);

        let error = install(&world.live, &source).await.unwrap_err().to_string();
        assert!(error.contains("checksum"), "{error}");

        install(&world.live, &source).await.unwrap();
        assert_eq!(world.hub.offsets(), [0, 0]);
    }

    async fn no_more_than_the_published_size_is_written() {
        let world = World::empty("").await;
        world.hub.suffer([Fault::Overrun, Fault::Overrun]);
        let error = install(&world.live, &world.hub.publish(tiny::llama())).await.unwrap_err().to_string();
        assert!(error.contains("more than the published file"), "{error}");
    }

    async fn what_a_kill_left_behind_is_cleared_with_no_second_download() {
        let world = World::with_model("").await;
        let scratch = world.home().join("models/SmolLM2-135M-Instruct.partial");
        fs::create_dir(&scratch).unwrap();
        fs::write(scratch.join("model.safetensors"), "left").unwrap();

        prepare(&world.live, MODEL, false).await.unwrap();

        assert_eq!(names(&world.home().join("models")), KEPT);
        assert_eq!(world.hub.offsets(), [0]);
    }

    async fn an_unknown_name_is_answered_with_the_choices() {
        let world = World::empty("").await;
        let error = prepare(&world.live, "builtin/large", true).await.unwrap_err();
        assert!(matches!(&error, PrepareError::Unknown(why) if why.contains(MODEL)), "{error}");
    }
}
