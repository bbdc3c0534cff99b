//! The receiving side: API client, durable inbox and file collector.
