// What an assistant does with /mcp, through the official client. mcp.rs runs it, and checks what it prints.

import assert from "node:assert/strict";

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const { url, key, webhook_id, logo, foreign_template } = JSON.parse(process.env.GIVEN);
const client = new Client({ name: "test", version: "1" });
const requestInit = { headers: { authorization: `Bearer ${key}` } };
await client.connect(new StreamableHTTPClientTransport(new URL("/mcp", url), { requestInit }));

const { tools } = await client.listTools();
const unused = new Set(tools.map((tool) => tool.name));
const transcript = [];
let picture;

async function call(name, args = {}, { fails = false } = {}) {
  const result = await client.callTool({ name, arguments: args });
  assert.equal(result.isError, fails, JSON.stringify(result));
  assert.deepEqual(JSON.parse(result.content[0].text), result.structuredContent);
  unused.delete(name);
  transcript.push(result.content[0].text);
  picture = result.content[1];
  return result.structuredContent;
}
const refused = async (name, args) => (await call(name, args, { fails: true })).error;

const schemaOf = (name) => tools.find((tool) => tool.name === name).inputSchema;
assert.doesNotMatch(JSON.stringify(tools), /\$ref/);
assert.deepEqual(schemaOf("set_brand_asset").required, ["brand_kit_id", "base64"]);
assert.match(JSON.stringify(schemaOf("render").properties.request), /webp/);

const { id: brand_kit_id } = await call("create_brand_kit", { name: "Acme" });
await call("update_brand_kit", { brand_kit_id, colours: ["#0f766e"] });
const { id: asset_id } = await call("set_brand_asset", { brand_kit_id, base64: logo });
assert.notEqual((await call("set_brand_asset", { brand_kit_id, asset_id, base64: logo })).id, asset_id);
assert.equal((await call("list_brand_kits")).items[0].assets.length, 1);
assert.equal((await refused("set_brand_asset", { brand_kit_id, base64: "!" })).details[0].field, "base64");
assert.deepEqual((await call("list_brand_kits")).items[0].colours, ["#0f766e"]);

const { id: template_id } = await call("save_template", { name: "Note", source: "{{ a }}" });
const source = '<img src="{{ brand.logo }}">{{ a }}';
assert.equal((await call("save_template_version", { template_id, source })).version, 2);
assert.equal((await call("get_template_version", { template_id })).source, source);
assert.equal((await call("get_template_version", { template_id, version: 1 })).source, "{{ a }}");
assert.match((await call("preview_template", { source, data: { a: "<" }, brand_kit_id })).html, /^<img src="[^"]{1,80}">&lt;$/);
assert.equal((await refused("save_template", { source: "\n{{" })).details[0].line, 2);
assert.equal((await refused("save_template", { source: "x", colour: 1 })).details[0].reason, "unknown field");
assert.equal((await refused("get_template_version", {})).details[0].field, "template_id");
assert.equal((await refused("get_template_version", { template_id: foreign_template })).code, "template_not_found");

const { slug } = (await call("list_gallery_templates")).data[0];
const { sample } = await call("get_gallery_template", { slug });
const invoice = await call("use_gallery_design", { slug });
assert.deepEqual((await call("list_templates", { q: "invoice" })).items.map((item) => item.id), [invoice.id]);
assert.equal((await refused("render", { output: "pdf", request: { template_id: invoice.id, data: {} } })).code, "template_data_invalid");
const once = { output: "pdf", idempotency_key: "once", request: { template_id: invoice.id, data: sample, brand_kit_id } };
const job = await call("render", once);
assert.equal((await call("render", once)).id, job.id);

async function ended(started) {
  for (;;) {
    const now = await call("get_status", { id: started.id });
    if (!["queued", "running"].includes(now.status ?? now.state)) return now;
    await new Promise((resolve) => setTimeout(resolve, 100));
  }
}
const download = async (started) => Buffer.from(await (await fetch((await ended(started)).download.url)).arrayBuffer());
/** The height and width in the frame header of the last result's JPEG. */
function pictureSize() {
  assert.equal(picture.mimeType, "image/jpeg", JSON.stringify(picture));
  const jpeg = Buffer.from(picture.data, "base64");
  const frame = jpeg.indexOf(Buffer.from([0xff, 0xc0]));
  return [jpeg.readUInt16BE(frame + 5), jpeg.readUInt16BE(frame + 7)];
}
assert.equal((await download(job)).toString("latin1", 0, 5), "%PDF-");
assert.equal(pictureSize()[0], 900);
const { reference } = await call("upload_image", { base64: logo });
const html = `<div data-thirds="canvas" style="width:1200px;height:400px"><img src="${reference}"></div>`;
const card = await call("render", { output: "image", request: { html, image: { format: "png" } } });
assert.equal((await download(card)).toString("latin1", 1, 4), "PNG");
assert.deepEqual(pictureSize(), [300, 900]);
await ended(await call("render", { output: "pdf", request: { html: "x", pdf: { password: "secret" } } }));
assert.match(picture.text, /no preview/);
const failed = await ended(await call("render", { output: "pdf", request: { html: '<img src="logo.png">' } }));
assert.equal(picture, undefined);
assert.match(JSON.stringify(await call("get_render_diagnostics", { job_id: failed.id })), /logo\.png/);

const { id: letter } = await call("save_template", { source: '{{ name }}<img src="{{ photo }}">' });
const rows = [{ name: "Ana", photo: reference }, { name: "Bo", photo: "lost.png" }];
const batch = await ended(await call("create_batch", { template_id: letter, format: "pdf", rows, idempotency_key: "once" }));
assert.deepEqual(batch.counts, { total: 2, succeeded: 1, failed: 1, cancelled: 0 });
assert.equal((await fetch(batch.archive_url)).headers.get("content-type"), "application/zip");
await call("retry_batch", { batch_id: batch.id });
assert.equal((await call("cancel_batch", { batch_id: batch.id })).rows[0].state, "succeeded");

assert.deepEqual((await call("list_webhooks")).data.map((webhook) => webhook.id), [webhook_id]);
assert.equal((await call("test_webhook", { webhook_id })).delivered, true);
assert.ok((await refused("test_webhook", { webhook_id })).retry.retry_after_seconds > 0);
let delivery;
while (!delivery) delivery = (await call("list_webhook_deliveries", { webhook_id })).data.find((attempt) => !attempt.is_test);
assert.equal((await call("get_event", { event_id: delivery.event_id })).deliveries[0].state, "delivered");
const { event_id } = delivery;
assert.ok((await call("list_events", { q: "OUTPUT", order: "desc" })).data.some((event) => event.id === event_id));
assert.deepEqual(await call("resend_event", { event_id, webhook_id }), { event_id, webhook_id });
await call("update_webhook_settings", { webhook_id, keep_responses: true, headers: { Authorization: key } });
assert.deepEqual((await call("get_webhook_settings", { webhook_id })).headers, { Authorization: null });
assert.ok((await call("repair_webhook", { webhook_id })).queued >= 0);

await assert.rejects(client.callTool({ name: "create_template", arguments: {} }), /does not support/);
await assert.rejects(client.callTool({ name: "create_key", arguments: {} }));
assert.deepEqual([...unused], [], "each tool's response is searched for secrets, so each must be called");
await client.close();
console.log(JSON.stringify(transcript));
