-- The machine's own events belong to the project with an empty name. Times are milliseconds since 1970.
CREATE TABLE projects (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    path TEXT NOT NULL,
    contexts TEXT NOT NULL DEFAULT '',
    at INTEGER NOT NULL DEFAULT 0,
    events INTEGER NOT NULL DEFAULT 0,
    hidden INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX projects_by_path ON projects (path);

CREATE TABLE events (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    project INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    kind TEXT NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX events_by_project ON events (project, id, kind);

-- These two sum the events up, and outlast them.
CREATE TABLE uses (
    project INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    count INTEGER NOT NULL,
    at INTEGER NOT NULL,
    latest INTEGER NOT NULL,
    UNIQUE (project, kind, name)
);

CREATE TABLE hours (
    project INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    at INTEGER NOT NULL,
    pass INTEGER NOT NULL,
    warn INTEGER NOT NULL,
    fail INTEGER NOT NULL,
    UNIQUE (project, at)
);

-- How much of the taken spool is in here. It moves with the events, so none is stored twice.
CREATE TABLE progress (spool_offset INTEGER NOT NULL);
INSERT INTO progress VALUES (0);
