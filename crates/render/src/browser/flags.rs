//! Chromium's command line, each flag with its reason.

pub(super) const FLAGS: &[&str] = &[
    "--headless",
    // No port for anyone else to reach, and the browser exits when our end closes.
    "--remote-debugging-pipe",
    // No network: every name and literal address fails to resolve, so what is not intercepted has nowhere to go.
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    // WebRTC sends UDP without resolving anything. The headless shell and the full browser spell this differently.
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    // Frames stay in their page's process, where its interception sees them. Accounts never share a process.
    "--disable-site-isolation-trials",
    "--block-new-web-contents",
    "--deny-permission-prompts",
    // A document's made-up origin is HTTPS. The egress policy decides whether it may load plain HTTP.
    "--allow-running-insecure-content",
    // Nobody scrolls, so lazy images load at once.
    "--blink-settings=lazyLoadEnabled=false",
    // The same pixels on every machine and in every tab, with every image decoded before it is drawn.
    "--disable-gpu",
    "--force-color-profile=srgb",
    "--font-render-hinting=none",
    "--disable-lcd-text",
    "--disable-partial-raster",
    "--disable-checker-imaging",
    "--hide-scrollbars",
    "--lang=en-US",
    // No tab is in the background.
    "--disable-background-timer-throttling",
    "--disable-backgrounding-occluded-windows",
    "--disable-renderer-backgrounding",
    // With no network to parse, a process of its own only makes each new context dearer.
    "--enable-features=NetworkServiceInProcess2",
    // Containers give /dev/shm only 64 MiB.
    "--disable-dev-shm-usage",
    // Nothing that a desktop browser does for its user.
    "--no-first-run",
    "--no-startup-window",
    "--disable-background-networking",
    "--disable-breakpad",
    "--disable-component-update",
    "--disable-component-extensions-with-background-pages",
    "--disable-default-apps",
    "--disable-extensions",
    "--disable-sync",
    "--mute-audio",
    "--password-store=basic",
    "--use-mock-keychain",
];

pub(super) const DISABLED_FEATURES: &[&str] = &[
    // Each keeps an old document or its picture around, or makes a navigation dearer.
    "BackForwardCache",
    "PaintHolding",
    "RenderDocument",
    "DefaultSiteInstanceGroups",
    // A spare process belongs to one context, so it is never the one that the next context needs.
    "SpareRendererForSitePerProcess",
    "IsolateSandboxedIframes",
    // Each would use the network outside any page's requests.
    "WebRtcHideLocalIpsWithMdns",
    "MediaRouter",
    "OptimizationHints",
    "Translate",
    // Each would change an asset's address before we see it.
    "HttpsUpgrades",
    "AutoupgradeMixedContent",
    // It would give each job with scripts a new process, on the navigation to its new origin.
    "ProactivelySwapBrowsingInstance",
];

/// The browser gets these variables and no others, so none of the server's secrets.
pub(super) const INHERITED_VARIABLES: &[&str] = &[
    "PATH",
    "HOME",
    "TZ",
    "FONTCONFIG_FILE",
    "FONTCONFIG_PATH",
    "XDG_DATA_HOME",
    "XDG_DATA_DIRS",
    "LD_LIBRARY_PATH",
];
