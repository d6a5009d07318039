// Loaded into Node under Landlock, which hides /proc. `process.memoryUsage` throws without it, and the workers of
// Vitest and Jest call it. This takes the same figures from V8, and gives the peak as the resident size.
"use strict";

const v8 = require("node:v8");

/** @returns {number} */
function rss() {
  return process.resourceUsage().maxRSS * 1024;
}

/** @returns {NodeJS.MemoryUsage} */
function memoryUsage() {
  const { total_heap_size: heapTotal, used_heap_size: heapUsed, external_memory: external } = v8.getHeapStatistics();
  return { rss: rss(), heapTotal, heapUsed, external, arrayBuffers: 0 };
}

process.memoryUsage = Object.assign(memoryUsage, { rss });
