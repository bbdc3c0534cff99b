// Verifies the request on standard input with Svix's own library.

import { json } from "node:stream/consumers";

import { Webhook } from "svix";

const { secret, body, headers } = await json(process.stdin);
new Webhook(secret).verify(body, headers);
console.log("verified");
