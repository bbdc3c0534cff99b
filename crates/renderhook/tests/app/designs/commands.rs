//! `renderhook templates` and `renderhook images`.

use super::*;
use crate::receiving::shell::Shell;

#[tokio::test(flavor = "multi_thread")]
async fn templates_and_images_are_managed_from_the_command_line() {
    let app = TestApp::start().await;
    let shell = Shell::of(&app);
    shell.write("letter.html", "Dear {{ name }}");
    shell.write("schema.json", r#"{"required": ["name"]}"#);
    shell
        .run("templates create letter.html --schema schema.json")
        .await
        .says(&["letter", "tpl_"]);
    assert_eq!(
        shell.json("templates update letter letter.html").await["latest_version"],
        1
    );
    shell.write("letter.html", "Hello {{ name }}");
    let updated = shell.json("templates update LETTER letter.html").await;
    assert_eq!(
        json!([updated["latest_version"], updated["schema"]]),
        json!([2, {"required": ["name"]}])
    );
    assert_eq!(
        shell
            .run("templates source letter --template-version 1")
            .await
            .ok(),
        "Dear {{ name }}"
    );
    assert_eq!(
        column(
            &shell.json("templates versions letter").await["data"],
            "version"
        ),
        json!([2, 1])
    );
    shell.run("templates archive letter").await.ok();
    shell.run("templates list").await.says(&["No templates"]);
    shell
        .run("templates list --archived")
        .await
        .says(&["letter"]);
    assert!(shell.json("templates restore letter").await["archived_at"].is_null());

    shell
        .run("templates gallery")
        .await
        .says(&["client-invoice"]);
    shell.run("templates copy receipt --name letter").await.ok();
    shell
        .run("templates show letter")
        .await
        .fails("several templates");
    shell
        .run("templates show memo")
        .await
        .fails("there is no template");

    shell.run("templates copy e-invoice --slug bill").await.ok();
    let kept = shell.json("templates update bill letter.html").await;
    assert!(kept["latest_version"] == 2 && kept["options"]["pdf"]["factur_x"]["xml"].is_string());
    shell.write("options.json", r#"{"pdf": {"format": "A5"}}"#);
    for command in ["update bill letter.html", "create letter.html --slug memo"] {
        let command = format!("templates {command} --options options.json");
        let saved = shell.json(&command).await;
        assert_eq!(saved["options"], json!({"pdf": {"format": "A5"}}));
    }

    for command in ["delete-version bill 1", "archive bill", "erase bill"] {
        shell.run(&format!("templates {command}")).await.ok();
    }
    shell
        .run("templates show bill")
        .await
        .fails("there is no template");

    shell.write("logo.png", files::logo([0; 3]));
    let reference = text(&shell.json("images upload logo.png").await["reference"]);
    shell.run("images list").await.says(&[&reference, "120"]);
    shell.run(&format!("images delete {reference}")).await.ok();
    shell.run("images list").await.says(&["No uploads"]);
}
