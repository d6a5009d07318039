//! Downloads GGUF files from the Hugging Face hub, or from the mirror that `HF_ENDPOINT` names. An interrupted download
//! is resumed.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::event::{Event, EventSink};
use bugjury_core::lock::Lock;
use bugjury_core::paths::{file_name, is_safe_path};
use bugjury_core::{dirs, files, http, text};
use reqwest::{StatusCode, Url};
use serde::Deserialize;
use sha2::{Digest, Sha256};

/// The quantizations to look for if the user names no file, best first.
const QUANTIZATIONS: [&str; 5] = ["q4_k_m", "mxfp4", "q4_k_xl", "q4_0", "q8_0"];
/// A download fails after this many tries in a row that make no progress.
const MAX_STALLED_TRIES: u32 = 4;

/// A model's name on the hub: `OWNER/REPOSITORY`, optionally followed by `:QUANTIZATION` or `:FILE`.
pub struct HubName<'a> {
    repository: &'a str,
    wanted: Option<&'a str>,
}

impl<'a> HubName<'a> {
    pub fn parse(id: &'a str) -> Option<Self> {
        let shape = text::pattern(r"^(?-u:(\w[\w.-]*/\w[\w.-]*)(?::(\w[\w.-]*))?)$").captures(id)?;
        let repository = shape.get(1)?.as_str();
        let wanted = shape.get(2).map(|wanted| wanted.as_str());
        (!repository.ends_with(".gguf")).then_some(Self { repository, wanted })
    }

    /// Returns the path of the marker file. It is written once the download is complete, and holds the name of the
    /// first part.
    fn marker(&self) -> Result<PathBuf> {
        Ok(dirs::data()?
            .join("models")
            .join(self.repository)
            .join(format!("{}.ready", self.wanted.unwrap_or("default"))))
    }
}

/// Returns the path of the model's weights, if they have been fully downloaded. It needs no network.
pub fn stored(id: &str) -> Option<PathBuf> {
    let marker = HubName::parse(id)?.marker().ok()?;
    Some(marker.with_file_name(std::fs::read_to_string(&marker).ok()?)).filter(|file| file.is_file())
}

#[derive(Clone, Debug, Deserialize)]
struct HubFile {
    path: String,
    #[serde(default)]
    size: u64,
    lfs: Option<LfsPointer>,
}

#[derive(Clone, Debug, Deserialize)]
struct LfsPointer {
    /// The SHA-256 of the file.
    oid: String,
}

/// The files of one model.
pub struct HubModel {
    hub: Hub,
    repository: String,
    marker: PathBuf,
    parts: Vec<HubFile>,
}

struct Hub {
    base: Url,
    http: reqwest::Client,
}

fn failure(message: String) -> Error {
    Error::new(Code::DownloadFailed, message)
}

impl Hub {
    fn open() -> Result<Self> {
        let base = std::env::var("HF_ENDPOINT").ok().filter(|url| !url.is_empty());
        let base = Url::parse(base.as_deref().unwrap_or("https://huggingface.co")).ok().filter(|url| url.has_host());
        let base = base.ok_or_else(|| Error::new(Code::ConfigInvalid, "HF_ENDPOINT is not a URL. Correct it."))?;
        Ok(Self { http: http::downloader(&base)?, base })
    }

    fn get(&self, path: &str) -> reqwest::RequestBuilder {
        let mut url = self.base.clone();
        url.set_path(&format!("{}/{path}", self.base.path().trim_end_matches('/')));
        match std::env::var("HF_TOKEN") {
            Ok(token) if !token.trim().is_empty() => self.http.get(url).bearer_auth(token.trim()),
            _ => self.http.get(url),
        }
    }
}

impl HubModel {
    pub async fn find(id: &str) -> Result<Self> {
        let unknown = |why: String| Error::new(Code::ModelUnknown, format!("local:{id} cannot be fetched: {why}"));
        let name = HubName::parse(id).ok_or_else(|| unknown("that is not a Hugging Face model name.".into()))?;
        let hub = Hub::open()?;
        let host = hub.base.host_str().unwrap_or_default().to_owned();
        let unreachable = |cause: reqwest::Error| {
            failure(format!(
                "Could not reach {host}: {}. Check the network, or name a file: local:FILE.gguf.",
                http::root_cause(&cause)
            ))
        };
        let mut request = hub.get(&format!("api/models/{}/tree/main", name.repository)).build().map_err(unreachable)?;
        request.url_mut().set_query(Some("recursive=true"));
        let reply = hub.http.execute(request).await.map_err(unreachable)?;
        if !reply.status().is_success() {
            let next = "Check the name, set HF_TOKEN for a gated model, or name a file: local:FILE.gguf.";
            return Err(unknown(format!("{host} answered {}. {next}", reply.status())));
        }
        let listed = serde_json::from_slice(&reply.bytes().await.map_err(unreachable)?);
        let listed =
            listed.map_err(|cause| failure(format!("{host} sent no list of files: {cause}. Check HF_ENDPOINT.")))?;
        let parts = pick(listed, name.wanted).map_err(unknown)?;
        Ok(Self { hub, repository: name.repository.to_owned(), marker: name.marker()?, parts })
    }

    pub fn bytes(&self) -> u64 {
        self.parts.iter().map(|part| part.size).sum()
    }

    /// Downloads the parts that are missing, and returns the file that llama.cpp should load.
    pub async fn download(&self, sink: EventSink<'_>) -> Result<PathBuf> {
        let folder = self.marker.parent().unwrap_or(&self.marker);
        std::fs::create_dir_all(folder).map_err(Error::io("create", folder))?;
        let _lock = Lock::wait_for(&folder.join("lock"))?;
        for part in &self.parts {
            let file = folder.join(file_name(&part.path));
            if !file.is_file() {
                let partial = file.with_added_extension("part");
                self.fetch(part, &partial, sink).await?;
                verify(part, &partial)?;
                std::fs::rename(&partial, &file).map_err(Error::io("create", &file))?;
            }
        }
        let first = file_name(&self.parts[0].path);
        files::replace(&self.marker, first).map(|()| folder.join(first))
    }

    async fn fetch(&self, part: &HubFile, partial: &Path, sink: EventSink<'_>) -> Result<()> {
        let mut file = File::options().create(true).append(true).open(partial).map_err(Error::io("create", partial))?;
        let length = |file: &mut File| file.seek(std::io::SeekFrom::End(0)).map_err(Error::io("read", partial));
        let mut stalled_tries = 0;
        let mut furthest = length(&mut file)?;
        while furthest < part.size {
            let length_before = length(&mut file)?;
            let cause = self.fetch_rest(part, (&mut file, partial), length_before, sink).await?;
            let length_after = length(&mut file)?;
            stalled_tries = if length_after > furthest { 0 } else { stalled_tries + 1 };
            furthest = furthest.max(length_after);
            if stalled_tries >= MAX_STALLED_TRIES {
                let path = &part.path;
                let size = text::size(length_after as usize);
                return Err(failure(format!(
                    "The download of {path} stopped at {size}: {cause}. The same command goes on from there."
                )));
            }
            tokio::time::sleep(Duration::from_millis(250) * stalled_tries * stalled_tries).await;
        }
        file.sync_all().map_err(Error::io("write", partial))
    }

    /// Makes one request for the rest of a file. Returns why the request ended, to be shown if the file stays
    /// incomplete.
    async fn fetch_rest(
        &self,
        part: &HubFile,
        (file, partial): (&mut File, &Path),
        mut done: u64,
        sink: EventSink<'_>,
    ) -> Result<String> {
        let request = self.hub.get(&format!("{}/resolve/main/{}", self.repository, part.path));
        let mut reply = match request.header("range", format!("bytes={done}-")).send().await {
            Ok(reply) if reply.status().is_success() => reply,
            Ok(reply) => return Ok(format!("the server answered {}", reply.status())),
            Err(cause) => return Ok(http::root_cause(&cause.without_url())),
        };
        if reply.status() != StatusCode::PARTIAL_CONTENT {
            file.set_len(0).map_err(Error::io("write", partial))?;
            done = 0;
        }
        let report_progress =
            |done| sink(&Event::Downloading { file: file_name(&part.path).to_owned(), done, total: part.size });
        let mut last_report = Instant::now();
        report_progress(done);
        while done < part.size {
            let chunk = match reply.chunk().await {
                Ok(Some(chunk)) => chunk,
                Ok(None) => break,
                Err(cause) => return Ok(http::root_cause(&cause.without_url())),
            };
            file.write_all(&chunk).map_err(Error::io("write", partial))?;
            done += chunk.len() as u64;
            if done >= part.size || last_report.elapsed() > Duration::from_millis(500) {
                last_report = Instant::now();
                report_progress(done);
            }
        }
        Ok("the server sent no more".into())
    }
}

/// Checks a download's size and checksum. A bad file is removed, so that the next try starts afresh.
fn verify(part: &HubFile, partial: &Path) -> Result<()> {
    let mut file = File::open(partial).map_err(Error::io("read", partial))?;
    let mut hasher = Sha256::new();
    let mut block = vec![0; 1 << 20];
    let mut size = 0;
    while let read @ 1.. = file.read(&mut block).map_err(Error::io("read", partial))? {
        hasher.update(&block[..read]);
        size += read as u64;
    }
    let digest = hex::encode(hasher.finalize());
    if size == part.size && part.lfs.as_ref().is_none_or(|pointer| pointer.oid == digest) {
        return Ok(());
    }
    files::remove(partial)?;
    Err(failure(format!("{} does not have the checksum that the hub gave, and was removed. Try again.", part.path)))
}

/// Picks one model from a repository's files and returns its parts in order, or says why none can be picked.
fn pick(mut listed: Vec<HubFile>, wanted: Option<&str>) -> Result<Vec<HubFile>, String> {
    let numbered = text::pattern(r"-[0-9]{5}-of-[0-9]{5}\.gguf$");
    let model = |part: &HubFile| numbered.replace(&part.path.to_lowercase(), ".gguf").into_owned();
    listed.retain(|part| {
        part.path.ends_with(".gguf") && is_safe_path(&part.path) && !file_name(&part.path).starts_with("mmproj")
    });
    listed.sort_by(|a, b| a.path.cmp(&b.path));
    let mut models: Vec<_> = listed.iter().map(model).collect();
    models.dedup();
    let named = |word: &str| {
        let suffix = word.to_lowercase().trim_end_matches(".gguf").to_owned() + ".gguf";
        let fits = |model: &&String| {
            model.strip_suffix(&suffix).is_some_and(|start| start.is_empty() || start.ends_with(['-', '.', '_', '/']))
        };
        // Take the shortest name, since a draft model that is stored beside the real one has a longer name.
        models.iter().filter(fits).min_by_key(|model| model.len())
    };
    let default_model = || QUANTIZATIONS.into_iter().find_map(named).or(models.first().filter(|_| models.len() == 1));
    match wanted.map_or_else(default_model, named) {
        Some(chosen) => Ok(listed.iter().filter(|part| model(part) == *chosen).cloned().collect()),
        None if models.is_empty() => {
            Err("it has no GGUF file. Name a repository that has; such names often end in -GGUF.".into())
        }
        None => Err(format!(
            "name one of its files after a colon: {}.",
            text::list_truncated(models.iter().map(|path| file_name(path).to_owned()), 8)
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_quantization_is_taken_with_all_its_parts() {
        let picked = |paths: &str, wanted| {
            let listed = paths.split(' ').map(|path| HubFile { path: path.into(), size: 1, lfs: None }).collect();
            pick(listed, wanted).map(|parts| parts.into_iter().map(|part| part.path).collect::<Vec<_>>().join(" "))
        };
        let many =
            "README.md m-Q8_0.gguf mmproj-Q4_K_M.gguf b/m-Q4_K_M-00002-of-00002.gguf b/m-Q4_K_M-00001-of-00002.gguf";
        assert_eq!(picked(many, None).unwrap(), "b/m-Q4_K_M-00001-of-00002.gguf b/m-Q4_K_M-00002-of-00002.gguf");
        assert_eq!(
            [picked(many, Some("q8_0")), picked(many, Some("m-Q8_0.gguf"))].map(Result::unwrap),
            ["m-Q8_0.gguf"; 2]
        );
        assert_eq!(picked("only.gguf ../up.gguf", None).unwrap(), "only.gguf");
        assert!(picked(many, Some("q2")).unwrap_err().contains("m-q8_0.gguf"));
        assert!(picked("model.safetensors", None).unwrap_err().contains("no GGUF file"));
    }

    #[test]
    fn a_name_cannot_be_a_path_out_of_the_folder_of_models() {
        assert!(["a/b", "a-1/b.2-GGUF:Q4_K_M"].into_iter().all(|id| HubName::parse(id).is_some()));
        assert!(
            ["../b", "a/..", "a/b:../c", "a", "/a/b", "models/m.gguf"]
                .into_iter()
                .all(|id| HubName::parse(id).is_none())
        );
    }
}
