//! What a credential for a cell is good for, and whether the hub can mint one.

use schemars::JsonSchema;
use serde::Serialize;

use super::spec::{ServiceAccount, TrustProvider, TrustSpec};
use super::{Cell, HubPolicy, Registry};
use crate::kube::Located;

/// What the hub's token for a cell gives its holder.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Credential {
    pub cell: String,
    /// The API server that it is for.
    pub endpoint: String,
    pub trust_config: String,
    /// The account that it acts as. Null, like `namespace`, if the input has no TrustConfig that names one.
    pub service_account: Option<String>,
    pub namespace: Option<String>,
}

impl Credential {
    /// `namespace/name`
    pub fn account(&self) -> Option<String> {
        let (namespace, name) = self.namespace.as_ref().zip(self.service_account.as_ref())?;
        Some(format!("{namespace}/{name}"))
    }
}

impl Registry {
    pub fn trust(&self, cell: &Cell) -> Option<&Located<TrustSpec>> {
        self.trusts.get(&cell.spec.trust_config_ref.name)?.first()
    }

    pub fn credential(&self, cell: &Cell) -> Credential {
        let account: Option<&ServiceAccount> = self
            .trust(cell)
            .and_then(|trust| trust.spec.kubernetes.as_ref());
        Credential {
            cell: cell.name.clone(),
            endpoint: cell.spec.endpoint.clone(),
            trust_config: cell.spec.trust_config_ref.name.clone(),
            service_account: account.map(|account| account.name.clone()),
            namespace: account.map(|account| account.namespace.clone()),
        }
    }

    /// Why this cell's TrustConfig mints nothing. With no TrustConfig at all in the input, they are taken to work.
    pub fn trust_failure(&self, cell: &Cell) -> Option<String> {
        let name = &cell.spec.trust_config_ref.name;
        let why = match self.trust(cell).map(|trust| &trust.spec) {
            None if self.lacks_trusts => return None,
            None => "does not exist".into(),
            Some(trust) if trust.provider == TrustProvider::Aws => {
                "uses aws, which is not implemented".into()
            }
            Some(trust) => format!("is invalid: {}", trust.fault()?.1),
        };
        Some(format!("the TrustConfig `{name}` {why}"))
    }

    /// Why no credential can be minted for this cell under this policy.
    pub fn mint_failure(&self, policy: &HubPolicy, cell: &Cell) -> Option<String> {
        if let Some(why) = self.trust_failure(cell) {
            return Some(why);
        }
        let bounds = self.ttl(policy, cell);
        if bounds.can_mint() {
            return None;
        }
        Some(format!(
            "the longest lifetime allowed, {}, is below Kubernetes' floor of 10m",
            bounds.max
        ))
    }
}
