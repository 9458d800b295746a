-- Times are microseconds since 1970.

-- `hosts` and `topics` are JSON lists. A history of other topics would read as positions that have expired.
CREATE TABLE clusters (
  id INTEGER PRIMARY KEY,
  name TEXT NOT NULL,
  hosts TEXT NOT NULL,
  topics TEXT NOT NULL,
  next_poll_at INTEGER NOT NULL
);

-- `history` is MessagePack with named fields. Within it each partition is keyed by its topic's id.
CREATE TABLE groups (
  cluster INTEGER NOT NULL REFERENCES clusters ON DELETE CASCADE,
  name TEXT NOT NULL,
  saved_at INTEGER NOT NULL,
  format INTEGER NOT NULL,
  history BLOB NOT NULL,
  PRIMARY KEY (cluster, name)
);

CREATE TABLE incidents (
  cluster INTEGER NOT NULL REFERENCES clusters ON DELETE CASCADE,
  subject TEXT NOT NULL,
  began_at INTEGER NOT NULL,
  PRIMARY KEY (cluster, subject)
);

-- A webhook's URL is a secret, so `webhook` is its SHA-256.
CREATE TABLE notices (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  webhook BLOB NOT NULL,
  made_at INTEGER NOT NULL,
  body TEXT NOT NULL
);
