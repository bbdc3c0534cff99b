// Renders a PDF and an image through the generated types, and prints how each file begins.

import createClient from "openapi-fetch";

import type { paths } from "./schema.js";

const baseUrl = process.env.API_URL;
const api = createClient<paths>({ baseUrl, headers: { authorization: `Bearer ${process.env.API_KEY}` } });

const pdf = await api.POST("/v1/pdf", { body: { html: "<h1>{{ name }}</h1>", data: { name: "Ana" }, pdf: { format: "A5" } } });
const image = await api.POST("/v1/image", { body: { html: "Hello", image: { format: "png" } } });
for (const { data, error } of [pdf, image]) {
  if (typeof data !== "object" || !data.download) throw new Error(JSON.stringify(error ?? data));
  const file = await (await fetch(baseUrl + data.download.url)).text();
  console.log(file.match(/%PDF-|PNG/)?.[0]);
}
