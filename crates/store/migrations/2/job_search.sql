-- A search reads an index alone, and an account's few images are found without passing its many PDFs.
DROP INDEX jobs_by_account;
CREATE INDEX jobs_by_account ON jobs (account, seq, search_text);
CREATE INDEX jobs_by_output ON jobs (account, output, seq, search_text);
