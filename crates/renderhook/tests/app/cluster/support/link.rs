//! The network between one node and PostgreSQL.

use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
};

use super::Postgres;

pub struct Link {
    /// Makes a node connect through this link.
    pub flag: String,
    is_up: watch::Sender<bool>,
    _tasks: JoinSet<()>,
}

impl Link {
    pub async fn to(postgres: &Postgres) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server_port = postgres.port;
        let flag = format!(
            "--database-url={}",
            Postgres::url_at("127.0.0.1", listener.local_addr().unwrap().port())
        );
        let (is_up, state) = watch::channel(true);
        let mut tasks = JoinSet::new();
        tasks.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((node, _)) = listener.accept().await {
                connections.spawn(carry(node, server_port, state.clone()));
            }
        });
        Self {
            flag,
            is_up,
            _tasks: tasks,
        }
    }

    /// Nothing passes, and neither end sees an error.
    pub fn cut(&self) {
        self.is_up.send_replace(false);
    }

    /// The connections that it cut are closed, and new ones work.
    pub fn mend(&self) {
        self.is_up.send_replace(true);
    }
}

async fn carry(
    mut node: TcpStream,
    server_port: u16,
    mut is_up: watch::Receiver<bool>,
) -> std::io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", server_port)).await?;
    node.set_nodelay(true)?;
    server.set_nodelay(true)?;
    tokio::select! {
        biased;
        _ = is_up.wait_for(|is_up| !is_up) => {}
        ended = copy_bidirectional(&mut node, &mut server) => return ended.map(drop),
    }
    is_up.wait_for(|is_up| *is_up).await.ok();
    Ok(())
}
