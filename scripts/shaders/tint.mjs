// Usage: node tint.mjs PACKAGE_FOLDER < PATHS
// Compiles WGSL files with Chrome's compiler, which needs no GPU on Dawn's null backend.
// It prints the errors of those that fail, and then exits 1.

import { readFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';

const dawn = await import(pathToFileURL(`${process.argv[2]}/index.js`));
const gpu = dawn.create(['backend=null']);
const device = await (await gpu.requestAdapter()).requestDevice();

let hasFailed = false;
for (const path of readFileSync(0, 'utf8').split('\n').filter(Boolean)) {
    device.pushErrorScope('validation');
    device.createShaderModule({ code: readFileSync(path, 'utf8') });
    const error = await device.popErrorScope();
    if (error) {
        console.log(`${path}: ${error.message}`);
        hasFailed = true;
    }
}
// Dawn would keep the process alive.
process.exit(hasFailed ? 1 : 0);
