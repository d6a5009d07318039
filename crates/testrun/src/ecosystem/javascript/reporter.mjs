// A reporter for `node --test` that writes each test's start and end as JSON Lines.

/**
 * @param {AsyncIterable<{type: string, data: any}>} events
 * @returns {AsyncGenerator<string>}
 */
export default async function* report(events) {
  for await (const { type, data } of events) {
    if (!["test:start", "test:pass", "test:fail", "test:stderr"].includes(type)) continue;
    const error = data.details?.error;
    const record = {
      type,
      name: data.name,
      file: data.file,
      nesting: data.nesting,
      skip: data.skip || data.todo ? String(data.skip || data.todo) : undefined,
      is_suite: data.details?.type === "suite",
      failure: error?.failureType,
      text: String(data.message ?? error?.cause?.stack ?? error?.cause ?? error ?? ""),
    };
    yield `${JSON.stringify(record)}\n`;
  }
  yield `${JSON.stringify({ type: "end" })}\n`;
}
