//! Push notification configurations. Their credentials are sent, and never read back.

use crosstie_a2a::{
    Error, ErrorKind, ListTaskPushNotificationConfigsRequest,
    ListTaskPushNotificationConfigsResponse, TaskPushNotificationConfig,
    TaskPushNotificationConfigRequest, Version,
};

use super::Engine;
use super::send::check_id;
use crate::machine::SealedWebhook;
use crate::outbox::webhook_place;
use crate::runtime::{Command, Shared};
use crate::store::{Read, StoreError};
use crate::{TaskId, View};

impl Engine {
    /// Gives a task a webhook for its later events, or replaces the one with that id.
    pub async fn set_webhook(
        &self,
        view: &View,
        webhook: TaskPushNotificationConfig,
    ) -> Result<TaskPushNotificationConfig, Error> {
        let task = self.find(view, &webhook.task_id, Read::Head).await?.head.id;
        let (webhook, sealed) = self.seal_webhook(task, webhook).await?;
        self.command(task, |reply| Command::SetWebhook(Box::new(sealed), reply))
            .await?;
        Ok(without_secrets(webhook))
    }

    /// Lists a task's webhooks, by id.
    pub async fn list_webhooks(
        &self,
        view: &View,
        request: ListTaskPushNotificationConfigsRequest,
    ) -> Result<ListTaskPushNotificationConfigsResponse, Error> {
        let size = usize::try_from(request.page_size.unwrap_or(0));
        let size = size.map_err(|_| Error::invalid_field("pageSize", "must not be negative"))?;
        let mut configs = self.webhooks(view, &request.task_id).await?;
        configs.retain(|webhook| webhook.id > request.page_token);
        let mut next_page_token = String::new();
        if (1..configs.len()).contains(&size) {
            configs.truncate(size);
            next_page_token.clone_from(&configs[size - 1].id);
        }
        Ok(ListTaskPushNotificationConfigsResponse {
            configs,
            next_page_token,
        })
    }

    /// Reads a webhook.
    pub async fn get_webhook(
        &self,
        view: &View,
        request: TaskPushNotificationConfigRequest,
    ) -> Result<TaskPushNotificationConfig, Error> {
        let TaskPushNotificationConfigRequest { task_id, id, .. } = request;
        let found = self
            .webhooks(view, &task_id)
            .await?
            .into_iter()
            .find(|webhook| webhook.id == id);
        let message = || format!("task {task_id} has no push notification config {id:.80}");
        found.ok_or_else(|| Error::new(ErrorKind::TaskNotFound, message()))
    }

    /// Takes a webhook away, with what has not yet been sent to it. It need not be there.
    pub async fn delete_webhook(
        &self,
        view: &View,
        request: TaskPushNotificationConfigRequest,
    ) -> Result<(), Error> {
        let task = self.find(view, &request.task_id, Read::Head).await?.head.id;
        self.command(task, |reply| Command::DeleteWebhook(request.id, reply))
            .await
    }

    async fn webhooks(
        &self,
        view: &View,
        task: &str,
    ) -> Result<Vec<TaskPushNotificationConfig>, Error> {
        let task = self.find(view, task, Read::Head).await?.head.id;
        Ok(self
            .shared
            .webhooks(task)
            .await?
            .into_iter()
            .map(without_secrets)
            .collect())
    }

    pub(super) async fn seal_webhook(
        &self,
        task: TaskId,
        mut webhook: TaskPushNotificationConfig,
    ) -> Result<(TaskPushNotificationConfig, SealedWebhook), Error> {
        let courier = std::sync::Arc::clone(&self.shared.edition().courier);
        courier.check(&webhook).await?;
        check_id("id", &webhook.id)?;
        if webhook.id.is_empty() {
            // The same address again is the same webhook, so that a retry does not double it.
            let address = crate::id::Fingerprint::default()
                .with(task.as_bytes())
                .with(&webhook.url);
            webhook.id = hex::encode(address.finish::<8>());
        }
        webhook.task_id = task.to_string();
        let secret = crate::event::encoded(&(webhook.version, &webhook));
        let sealed = SealedWebhook {
            id: webhook.id.clone(),
            version: webhook.version,
            sealed: self
                .shared
                .vault
                .seal(&webhook_place(task, &webhook.id), secret),
        };
        Ok((webhook, sealed))
    }
}

impl Shared {
    /// With their credentials.
    pub(crate) async fn webhooks(
        &self,
        task: TaskId,
    ) -> Result<Vec<TaskPushNotificationConfig>, StoreError> {
        let stored = self.store.webhooks(task).await?.into_iter();
        let opened = stored.map(|(id, sealed)| {
            let secret = self.vault.open(&webhook_place(task, &id), sealed)?;
            let (version, webhook): (Version, TaskPushNotificationConfig) =
                serde_json::from_slice(&secret)?;
            Ok(TaskPushNotificationConfig { version, ..webhook })
        });
        opened.collect()
    }
}

fn without_secrets(mut webhook: TaskPushNotificationConfig) -> TaskPushNotificationConfig {
    webhook.token.clear();
    if let Some(authentication) = &mut webhook.authentication {
        authentication.credentials.clear();
    }
    webhook
}
