//! One release of a state: with what it inherits, rendered a second time, and whether it is deployed.

use super::environment::{ReleaseData, TemplateData};
use super::fields::{StateFields, boolean};
use super::reader::StateReader;
use super::state::{HelmfileState, note_unknown_fields};
use super::{refused, unknowns};
use crate::build::spec::SourcedNode;
use crate::build::template::MissingKey;
use crate::deployed::{BuildGap, SourceSpan};
use crate::yaml::Node;

const RELEASE_FIELDS: &str = "adopt apiVersions atomic cascade chart chartPath cleanupOnFail condition conditionTemplate \
    createNamespace deleteTimeout deleteWait dependencies description devel directory \
    disableAutoDetectedKubeVersionForDiff disableOpenAPIValidation disableValidation disableValidationOnInstall \
    enableDNS env force forceConflicts forceGoGetter forceNamespace helmStuckGrace historyMax hooks inherit \
    insecureSkipTLSVerify installed installedTemplate jsonPatches keyring kubeContext kubeVersion kubedogBurst \
    kubedogQPS labels missingFileHandler missingFileHandlerConfig name namespace needs plainHttp postRenderer \
    postRendererArgs recreatePods reuseValues rollbackOnFailure secrets serverSide set setString setTemplate skipDeps \
    skipKinds skipRefresh skipSchemaValidation strategicMergePatches suppressDiff suppressOutputLineRegex \
    syncReleaseLabels takeOwnership timeout trackFailOnError trackFailedLogs trackKinds trackLogs trackMode \
    trackResources trackTimeout transformers unitTests updateStrategy values valuesPathPrefix valuesTemplate verify \
    verifyTemplate version wait waitForJobs waitRetries waitTemplate";
/// What rests on a switch.
const IS_DEPLOYED: &str = "whether this release is deployed";
/// How often helmfile renders a release whose fields refer to each other.
const MAX_PASSES: usize = 6;
/// How many templates one release may take in. A cycle ends here too.
const MAX_TEMPLATES: usize = 256;

pub struct HelmfileRelease<'a> {
    pub state: &'a HelmfileState,
    /// Its entry under `releases`.
    pub site: SourceSpan,
    pub fields: StateFields,
    pub about: ReleaseData,
    /// What its templates see.
    pub data: TemplateData,
}

impl<'a> HelmfileRelease<'a> {
    /// `data` is that of the state's environment.
    pub fn read(
        reader: &mut StateReader,
        state: &'a HelmfileState,
        entry: &SourcedNode,
        data: &TemplateData,
    ) -> Result<Self, BuildGap> {
        let mut inheritance = Inheritance {
            reader,
            templates: &state.templates,
            count: 0,
        };
        let fields = inheritance.release(entry, &state.fields)?;
        let mut release = Self {
            state,
            site: entry.site.clone(),
            fields,
            about: ReleaseData::default(),
            data: data.clone(),
        };
        release.data.overrides =
            ["namespace", "kubeContext", "chart"].map(|field| state.fields.text(field));
        release.settle_names(reader)?;
        Ok(release)
    }

    fn settle_names(&mut self, reader: &mut StateReader) -> Result<(), BuildGap> {
        let mut about = self.names(|value| Ok(value.node.scalar().unwrap_or_default()))?;
        for _ in 0..MAX_PASSES {
            self.data.release = Some(about.clone());
            let next = self.names(|value| self.render(reader, value))?;
            if next == about {
                self.about = self.with_overrides(about);
                self.data.release = Some(self.about.clone());
                return Ok(());
            }
            about = next;
        }
        let cause = "the release's fields refer to each other";
        Err(refused(&self.site, cause))
    }

    /// The fields that templates can refer to, each as `read` gives it.
    fn names(
        &self,
        mut read: impl FnMut(&SourcedNode) -> Result<String, BuildGap>,
    ) -> Result<ReleaseData, BuildGap> {
        let (mut about, mut directory) = (ReleaseData::default(), String::new());
        for (field, text) in [
            ("name", &mut about.name),
            ("namespace", &mut about.namespace),
            ("directory", &mut directory),
            ("chart", &mut about.chart),
            ("version", &mut about.version),
        ] {
            if let Some(value) = self.fields.last(field) {
                *text = read(value)?.trim().into();
            }
        }
        about.chart = first_stated([about.chart, directory]);
        let mut labels = self.fields.inner("labels");
        labels.append(self.state.fields.inner("commonLabels"));
        for (key, value) in labels.entries() {
            about.labels.insert(key.clone(), read(value)?);
        }
        about.kube_context = self.fields.text("kubeContext");
        Ok(about)
    }

    fn with_overrides(&self, mut about: ReleaseData) -> ReleaseData {
        let state = &self.state.fields;
        about.namespace = first_stated([state.text("namespace"), about.namespace]);
        about.chart = first_stated([state.text("chart"), about.chart]);
        about.kube_context = first_stated([
            state.text("kubeContext"),
            about.kube_context,
            self.state.environment.kube_context.clone(),
            state.inner("helmDefaults").text("kubeContext"),
        ]);
        let chart = about.chart.rsplit('/').next().unwrap_or_default();
        let own = [
            ("name", about.name.as_str()),
            ("namespace", &about.namespace),
            ("chart", chart),
        ];
        about
            .labels
            .extend(own.map(|(key, value)| (key.into(), value.into())));
        about
    }

    pub fn render(
        &self,
        reader: &mut StateReader,
        value: &SourcedNode,
    ) -> Result<String, BuildGap> {
        let text = value.node.scalar().unwrap_or_default();
        reader.render_text(&text, &value.site, &self.state.folder, &self.data)
    }

    pub fn own_or<'b>(&'b self, defaults: &'b StateFields, field: &str) -> Option<&'b SourcedNode> {
        self.fields.last(field).or(defaults.last(field))
    }

    /// With `devel` and no `version`, Helm takes pre-releases too.
    pub fn version_range(&self) -> &str {
        let defaults = self.state.fields.inner("helmDefaults");
        let devel = self.own_or(&defaults, "devel");
        let is_devel = devel.and_then(|flag| boolean(&flag.node)) == Some(true);
        match self.about.version.as_str() {
            "" if is_devel => ">0.0.0-0",
            version => version,
        }
    }

    /// Where a field is written, or else the release.
    pub fn site_of(&self, field: &str) -> &SourceSpan {
        self.fields
            .last(field)
            .map_or(&self.site, |value| &value.site)
    }

    /// An error if that cannot be told.
    pub fn is_deployed(&self, reader: &mut StateReader) -> Result<bool, BuildGap> {
        if !self.is_selected()? {
            return Ok(false);
        }
        match (self.is_installed(reader), self.meets_condition(reader)) {
            (Ok(false), _) | (_, Ok(false)) => Ok(false),
            (installed, meets_condition) => installed.and(meets_condition),
        }
    }

    fn rendered_switch(
        &self,
        reader: &mut StateReader,
        value: &SourcedNode,
    ) -> Result<bool, BuildGap> {
        switch(&self.render(reader, value)?.trim().into(), &value.site)
    }

    fn is_installed(&self, reader: &mut StateReader) -> Result<bool, BuildGap> {
        if let Some(template) = self.fields.last("installedTemplate") {
            return self.rendered_switch(reader, template);
        }
        // mergo takes `false` for empty, so it never wins over an inherited `true`.
        let mut is_installed = self.fields.all("installed").is_empty();
        for value in self.fields.all("installed") {
            is_installed = is_installed || switch(&value.node, &value.site)?;
        }
        Ok(is_installed)
    }

    fn meets_condition(&self, reader: &mut StateReader) -> Result<bool, BuildGap> {
        if let Some(template) = self.fields.last("conditionTemplate") {
            return self.rendered_switch(reader, template);
        }
        let (condition, site) = (self.fields.text("condition"), self.site_of("condition"));
        unknowns::require_known(&condition, IS_DEPLOYED, site)?;
        match condition.to_lowercase().as_str() {
            "" | "true" => return Ok(true),
            "false" => return Ok(false),
            _ => {}
        }
        let way = condition.strip_suffix(".enabled");
        let way = way.ok_or_else(|| refused(site, "a condition ends in `.enabled`"))?;
        let holder = way.split('.').fold(&self.data.values, |map, key| &map[key]);
        let text = holder.as_str().or(holder["enabled"].as_str());
        unknowns::require_known(text.unwrap_or_default(), IS_DEPLOYED, site)?;
        if holder.is_null() && self.data.missing_key == MissingKey::Unknown {
            return Err(unknowns::gap(way, IS_DEPLOYED, site));
        }
        if !holder.is_object() {
            return Err(refused(site, format!("the environment has no map `{way}`")));
        }
        Ok(holder["enabled"] == true)
    }

    fn is_selected(&self) -> Result<bool, BuildGap> {
        let selectors = &self.state.selectors;
        for selector in selectors {
            let labels = self.about.labels.iter();
            let named = labels.filter(|(key, _)| selector.contains(key.as_str()));
            for text in named.map(|(_, value)| value).chain([selector]) {
                unknowns::require_known(text, "whether this release is selected", &self.site)?;
            }
        }
        let mut alternatives = selectors.iter().map(|terms| terms.split(','));
        Ok(
            selectors.is_empty()
                || alternatives.any(|mut terms| terms.all(|term| self.holds(term))),
        )
    }

    /// `KEY=VALUE` or `KEY!=VALUE`, of its labels.
    fn holds(&self, term: &str) -> bool {
        let (key, value) = term.split_once('=').unwrap_or_default();
        let label = self.about.labels.get(key.trim_end_matches('!').trim());
        label.is_some_and(|label| label == value.trim()) != key.ends_with('!')
    }
}

fn switch(value: &Node, site: &SourceSpan) -> Result<bool, BuildGap> {
    unknowns::require_known(value.text(), IS_DEPLOYED, site)?;
    boolean(value).ok_or_else(|| refused(site, "it is neither true nor false"))
}

fn first_stated<const N: usize>(texts: [String; N]) -> String {
    let mut stated = texts.into_iter().filter(|text| !text.is_empty());
    stated.next().unwrap_or_default()
}

struct Inheritance<'a, 'b> {
    reader: &'a mut StateReader<'b>,
    templates: &'a StateFields,
    count: usize,
}

impl Inheritance<'_, '_> {
    /// The templates under `defaultInherit` come first, but for those that the release names itself.
    fn release(
        &mut self,
        entry: &SourcedNode,
        state: &StateFields,
    ) -> Result<StateFields, BuildGap> {
        let mut defaults = state.scalars("defaultInherit");
        let single = state.last("defaultInherit");
        defaults.extend(single.and_then(|name| name.node.scalar()));
        let mut fields = StateFields::default();
        for name in defaults {
            let mut own = entry.node["inherit"].items().iter();
            if !own.any(|parent| parent["template"].text() == name) {
                fields.append(self.template(&name, &entry.site)?);
            }
        }
        fields.append(self.with_parents(entry)?);
        Ok(fields)
    }

    fn with_parents(&mut self, map: &SourcedNode) -> Result<StateFields, BuildGap> {
        note_unknown_fields(self.reader, map, RELEASE_FIELDS);
        let inherit = &map.node["inherit"];
        let parents = if inherit.is_map() {
            std::slice::from_ref(inherit)
        } else {
            inherit.items()
        };
        let mut fields = StateFields::default();
        for parent in parents {
            let mut inherited = self.template(parent["template"].text(), &map.part(parent).site)?;
            for field in parent["except"].scalars() {
                inherited.remove(&field);
            }
            fields.append(inherited);
        }
        fields.append(StateFields::of(map));
        Ok(fields)
    }

    fn template(&mut self, name: &str, site: &SourceSpan) -> Result<StateFields, BuildGap> {
        self.count += 1;
        if self.count > MAX_TEMPLATES {
            let cause = "its templates inherit from each other in a cycle";
            return Err(refused(site, cause));
        }
        let template = self.templates.last(name);
        self.with_parents(
            template.ok_or_else(|| refused(site, format!("there is no template `{name}`")))?,
        )
    }
}
