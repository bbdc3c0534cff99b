use serde_json::json;

use crate::support::*;

const SQUARE: &str =
    "<body style='margin: 0'><div style='width: 96px; height: 96px; background: red'></div>";

#[tokio::test]
async fn a_png_has_the_size_and_pixels_asked_for() {
    let rig = Rig::new();
    let html = format!(
        "{SQUARE}<div style='position: fixed; right: 0; bottom: 0; padding: 5px; background: blue'></div>"
    );
    let picture = rig
        .picture(
            &html,
            &image(json!({"format": "png", "width": 1500, "height": 201})),
        )
        .await;
    assert_eq!(picture.size, [1500, 201]);
    assert_eq!(
        [
            picture.at(95, 95),
            picture.at(96, 96),
            picture.at(1499, 200)
        ],
        [RED, WHITE, BLUE]
    );

    let picture = rig
        .picture(
            SQUARE,
            &image(json!({"format": "png", "transparent": true})),
        )
        .await;
    assert_eq!(
        (picture.size, picture.at(0, 0), picture.at(200, 0)[3]),
        ([1280, 720], RED, 0)
    );
}

#[tokio::test]
async fn jpeg_and_webp_decode_to_the_page() {
    let rig = Rig::new();
    for (format, magic, transparent) in [("jpeg", &b"\xff\xd8"[..], false), ("webp", b"RIFF", true)]
    {
        let options = image(
            json!({"format": format, "width": 320, "height": 200, "transparent": transparent}),
        );
        let bytes = rig.render(SQUARE, &options).await.unwrap().bytes;
        assert!(bytes.starts_with(magic));

        // The browser is the decoder at hand: the file goes on a blue page, in a green frame that shows its size.
        let source = data_url(options.output.media_type(), &bytes);
        let html = format!(
            "<body style='margin: 0; background: blue'><img src='{source}' style='outline: 1px solid lime'>"
        );
        let shown = rig
            .picture(
                &html,
                &image(json!({"format": "png", "width": 330, "height": 210})),
            )
            .await;
        assert!(
            matches!(shown.at(40, 40), [240..=255, 0..16, 0..16, 255]),
            "{format}"
        );
        assert_eq!(shown.at(200, 150), if transparent { BLUE } else { WHITE });
        assert_eq!([shown.at(320, 100), shown.at(100, 200)], [GREEN; 2]);
    }
}

#[tokio::test]
async fn quality_changes_the_size_and_a_gradient_png_stays_small() {
    let rig = Rig::new();
    let card = "<body style='margin: 0; height: 100vh; font-size: 70px; \
                background: linear-gradient(135deg, #4f46e5, #ec4899)'>A card for a link";
    let size = async |options| rig.render(card, &image(options)).await.unwrap().bytes.len();
    for format in ["jpeg", "webp"] {
        let [low, high] = [5, 95].map(|quality| json!({"format": format, "quality": quality}));
        assert!(size(low).await * 2 < size(high).await);
    }
    assert!(size(json!({"format": "png", "width": 1200, "height": 630})).await < 300_000);
}

#[tokio::test]
async fn a_full_page_image_has_the_whole_height_or_fails() {
    let rig = Rig::new();
    let options = image(json!({"format": "png", "width": 320, "height": 200, "full_page": true}));
    let page = |height: u32| {
        format!(
            "<body style='margin: 0'><div style='height: {height}px'></div><div style='height: 10px; background: #f00'></div>"
        )
    };
    let tall = rig.picture(&page(16_374), &options).await;
    assert_eq!((tall.size, tall.at(5, 16_380)), ([320, 16_384], RED));
    assert_eq!(rig.picture(&page(10), &options).await.size, [320, 200]);
    assert_eq!(
        rig.failure(&page(16_375), &options).await.code,
        "page_too_tall"
    );
    let far_corner = "<div style='width: 600px; height: 600px; display: grid; place-items: end'><p style='padding: 9px; background: red'></div>";
    for html in [
        far_corner.into(),
        format!("<div style='overflow: auto; height: 100px'>{far_corner}</div>"),
    ] {
        let whole = rig.picture(&html, &options).await;
        assert!(whole.size[0] == 320 && whole.has(RED), "{html}");
    }
    assert_eq!(rig.picture(&page(900), &small_png()).await.size, [320, 200]);
}
