// The last step of `scripts/play`.

import { serveSite } from "./site";

const { url } = await serveSite(Number(process.argv[2] ?? 8080), "/");
console.log(`\nThe playground is at ${url}\nCtrl-C stops it.`);
