use std::{
    io::Cursor,
    net::IpAddr,
    os::unix::fs::PermissionsExt,
    process::Command,
    sync::{Arc, LazyLock},
    time::Duration,
};

use axum::{
    Router,
    extract::Request,
    middleware::{Next, from_fn},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use renderhook_egress::{Egress, Resolve, client_tls};
use renderhook_render::{
    Config, Failure, INSTALL_ADVICE, JavaScriptMode, OnError, Options, Output, Rendered, Renderer,
    find_browser,
};
use serde_json::{Value, json};
use tempfile::{NamedTempFile, TempDir};
use tokio::net::TcpListener;

pub const RED: [u8; 4] = [255, 0, 0, 255];
pub const GREEN: [u8; 4] = [0, 255, 0, 255];
pub const BLUE: [u8; 4] = [0, 0, 255, 255];
pub const WHITE: [u8; 4] = [255; 4];

pub struct Rig {
    pub renderer: Renderer,
    pub scratch: TempDir,
}

struct NoNames;

impl Resolve for NoNames {
    fn resolve<'a>(&'a self, _: &'a str) -> BoxFuture<'a, Vec<IpAddr>> {
        Box::pin(async { Vec::new() })
    }
}

impl Rig {
    /// May fetch from loopback.
    pub fn new() -> Self {
        Self::with(|_| {})
    }

    pub fn with(change: impl FnOnce(&mut Config)) -> Self {
        Self::trusting(&["127.0.0.1/32"], change)
    }

    /// `RENDERHOOK_BROWSER` runs the suite in another browser.
    pub fn trusting(networks: &[&str], change: impl FnOnce(&mut Config)) -> Self {
        let browser = find_browser(
            std::env::var_os("RENDERHOOK_BROWSER")
                .as_deref()
                .map(AsRef::as_ref),
        );
        let scratch = tempfile::tempdir().unwrap();
        // As root, the browser is another user.
        std::fs::set_permissions(&scratch, PermissionsExt::from_mode(0o777)).unwrap();
        let mut config = Config::new(browser.expect(INSTALL_ADVICE));
        config.scratch = scratch.path().into();
        config.limits.time = Duration::from_secs(90);
        config.stall_timeout = Duration::from_secs(60);
        change(&mut config);
        let networks: Vec<renderhook_egress::IpNet> = networks
            .iter()
            .map(|network| network.parse().unwrap())
            .collect();
        let egress = Egress::new(networks, Arc::new(NoNames), client_tls(None).unwrap(), 16);
        Self {
            renderer: Renderer::new(config, egress),
            scratch,
        }
    }

    pub async fn render(&self, html: &str, options: &Options) -> Result<Rendered, Failure> {
        self.renderer.render("account", html, options).await
    }

    pub async fn pdf(&self, html: &str, options: &Options) -> Pdf {
        Pdf::new(&self.render(html, options).await.unwrap().bytes)
    }

    pub async fn picture(&self, html: &str, options: &Options) -> Picture {
        Picture::decode(&self.render(html, options).await.unwrap().bytes)
    }

    /// With single spaces between its words.
    pub async fn words(&self, html: &str, options: &Options) -> String {
        let rendered = self
            .render(html, options)
            .await
            .unwrap_or_else(|failure| panic!("{html:.300}: {failure:?}"));
        Pdf::new(&rendered.bytes)
            .text()
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    }

    pub async fn failure(&self, html: &str, options: &Options) -> Failure {
        self.render(html, options).await.map(drop).expect_err(html)
    }
}

pub fn pdf(options: Value) -> Options {
    Output::Pdf {
        pdf: serde_json::from_value(options).unwrap(),
        viewport: Default::default(),
    }
    .into()
}

pub fn a4() -> Options {
    pdf(json!({}))
}

pub fn image(options: Value) -> Options {
    Output::Image(serde_json::from_value(options).unwrap()).into()
}

pub fn small_png() -> Options {
    image(json!({"format": "png", "width": 320, "height": 200}))
}

pub fn with_scripts(mut options: Options) -> Options {
    options.javascript.mode = Some(JavaScriptMode::Enabled);
    options
}

pub fn ignoring_assets(mut options: Options) -> Options {
    options.assets.on_error = OnError::Ignore;
    options
}

pub fn run(program: &str, arguments: &[&str]) -> Vec<u8> {
    let output = Command::new(program)
        .args(arguments)
        .output()
        .unwrap_or_else(|error| panic!("{program}: {error}"));
    assert!(
        output.status.success(),
        "{program}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    output.stdout
}

pub struct Pdf(NamedTempFile);

impl Pdf {
    pub fn new(bytes: &[u8]) -> Self {
        let file = NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        Self(file)
    }

    pub fn path(&self) -> &str {
        self.0.path().to_str().unwrap()
    }

    pub fn ask(&self, program: &str, flags: &[&str]) -> String {
        String::from_utf8(run(program, &[flags, &[self.path()]].concat())).unwrap()
    }

    pub fn text(&self) -> String {
        String::from_utf8(run("pdftotext", &["-enc", "UTF-8", self.path(), "-"]))
            .unwrap()
            .trim()
            .into()
    }

    pub fn info(&self, key: &str) -> String {
        let info = self.ask("pdfinfo", &["-enc", "UTF-8"]);
        info.lines()
            .find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))
            .unwrap_or_default()
            .trim()
            .into()
    }

    pub fn millimetres(&self) -> [f64; 2] {
        let size = self.info("Page size");
        let mut points = size.split(' ').filter_map(|word| word.parse::<f64>().ok());
        [(); 2].map(|()| (points.next().unwrap() / 72.0 * 25.4).round())
    }

    /// At 96 dots an inch, so that a pixel is a CSS pixel.
    pub fn page(&self, number: u32) -> Picture {
        let number = number.to_string();
        Picture::decode(&run(
            "pdftoppm",
            &[
                "-png",
                "-r",
                "96",
                "-f",
                &number,
                "-l",
                &number,
                self.path(),
            ],
        ))
    }
}

#[derive(PartialEq)]
pub struct Picture {
    pub size: [u32; 2],
    channels: usize,
    pixels: Vec<u8>,
}

impl Picture {
    pub fn decode(png: &[u8]) -> Self {
        let mut reader = png::Decoder::new(Cursor::new(png)).read_info().unwrap();
        let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
        let frame = reader.next_frame(&mut pixels).unwrap();
        Self {
            size: [frame.width, frame.height],
            channels: frame.color_type.samples(),
            pixels,
        }
    }

    pub fn at(&self, x: usize, y: usize) -> [u8; 4] {
        let mut pixel = [255; 4];
        let start = (y * self.size[0] as usize + x) * self.channels;
        pixel[..self.channels].copy_from_slice(&self.pixels[start..][..self.channels]);
        pixel
    }

    /// Left, top, right and bottom of the pixels in `colour`.
    pub fn bounds(&self, colour: [u8; 4]) -> Option<[usize; 4]> {
        let [width, height] = self.size.map(|side| side as usize);
        let points = (0..height).flat_map(|y| (0..width).map(move |x| (x, y)));
        let boxes = points
            .filter(|(x, y)| self.at(*x, *y) == colour)
            .map(|(x, y)| [x, y, x, y]);
        boxes.reduce(|a, b| {
            [
                a[0].min(b[0]),
                a[1].min(b[1]),
                a[2].max(b[2]),
                a[3].max(b[3]),
            ]
        })
    }

    /// Nearly: a colour profile can move a channel by a step.
    pub fn has(&self, colour: [u8; 4]) -> bool {
        self.pixels
            .chunks(self.channels)
            .any(|pixel| pixel.iter().zip(colour).all(|(a, b)| a.abs_diff(b) <= 2))
    }
}

/// A PNG of 40 by 40 pixels in one colour.
pub fn swatch(colour: [u8; 4]) -> Vec<u8> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, 40, 40);
    encoder.set_color(png::ColorType::Rgba);
    encoder
        .write_header()
        .unwrap()
        .write_image_data(&colour.repeat(1600))
        .unwrap();
    file
}

pub fn data_url(media_type: &str, bytes: &[u8]) -> String {
    format!("data:{media_type};base64,{}", BASE64_STANDARD.encode(bytes))
}

/// The machine's monospaced font and its name. A page in a serif font shows that name only if the file was loaded.
pub static WEB_FONT: LazyLock<(Vec<u8>, String)> = LazyLock::new(|| {
    let found = run(
        "fc-match",
        &[
            "-f",
            "%{file}\n%{postscriptname}",
            "Liberation Mono,monospace",
        ],
    );
    let found = String::from_utf8(found).unwrap();
    let (path, name) = found.split_once('\n').unwrap();
    (std::fs::read(path).unwrap(), name.to_owned())
});

pub async fn slowly<T>(response: T) -> T {
    tokio::time::sleep(Duration::from_millis(300)).await;
    response
}

/// A server on loopback that notes each path asked of it.
pub struct Site {
    pub url: String,
    pub requests: Arc<Mutex<Vec<String>>>,
}

impl Site {
    pub async fn serve(routes: Router) -> Self {
        Self::serve_on("127.0.0.1:0", routes).await
    }

    pub async fn serve_on(address: &str, routes: Router) -> Self {
        let listener = TcpListener::bind(address).await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::<Mutex<Vec<String>>>::default();
        let noted = requests.clone();
        let routes = routes.layer(from_fn(move |request: Request, next: Next| {
            noted.lock().push(request.uri().path().to_owned());
            next.run(request)
        }));
        tokio::spawn(async { axum::serve(listener, routes).await });
        Self { url, requests }
    }
}
