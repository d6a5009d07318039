-- Journal format 1. Bodies are JSON. Times are milliseconds since 1970.

CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    title TEXT NOT NULL,
    branch TEXT,
    worktree TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    state TEXT NOT NULL,
    -- How many of the workflow's steps have their calls and events stored.
    steps INTEGER NOT NULL DEFAULT 0,
    wall_ms INTEGER NOT NULL DEFAULT 0
);

-- Large values, kept apart from the row above, which is rewritten often.
CREATE TABLE documents (
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    name TEXT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (run, name)
);

CREATE TABLE calls (
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    id TEXT NOT NULL,
    step INTEGER NOT NULL,
    digest TEXT NOT NULL,
    model TEXT,
    started_at INTEGER,
    UNIQUE (run, id)
);

CREATE TABLE turns (
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    call TEXT NOT NULL,
    spend TEXT NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX turns_of_call ON turns (run, call);

-- An outcome handed in by another process has no number until the driver gives it one.
CREATE TABLE outcomes (
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    call TEXT NOT NULL,
    number INTEGER,
    step INTEGER,
    ended_at INTEGER NOT NULL,
    body TEXT NOT NULL,
    UNIQUE (run, call),
    UNIQUE (run, number)
);

CREATE TABLE events (
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    at INTEGER NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX events_of_run ON events (run);
