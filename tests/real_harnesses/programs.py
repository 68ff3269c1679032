"""The five programs: how each is pointed at the scripted model, and what its tools are called."""

import json
from abc import ABC, abstractmethod

from model import Call, Json
from world import World


class Program(ABC):
    name: str
    # Under node_modules.
    path: str
    # The arguments that come before the prompt of a run with no terminal.
    headless: list[str]
    # What its screen shows once it takes input, and at a dialog.
    ready: str
    dialog: str

    def __init__(self, world: World) -> None:
        self.world, self.is_confirmed = world, False
        self.trusted_desks: set[str] = set()
        (world.bin / self.name).symlink_to(world.programs / "node_modules" / self.path)
        self.configure()

    @abstractmethod
    def configure(self) -> None:
        """Writes the settings of a user who has used it before, with nothing about smalltalk."""

    @abstractmethod
    def env(self, agent: str) -> dict[str, str]: ...

    @abstractmethod
    def shell(self, command: str) -> Call: ...

    @abstractmethod
    def write(self, path: str, text: str) -> Call: ...

    @abstractmethod
    def tool(self, name: str, arguments: Json) -> Call:
        """A call of one of our tools."""

    def needs_approval(self, command: str) -> Call:
        return self.shell(command)

    def ask_first(self) -> None:  # noqa: B027
        """Has it ask before `needs_approval`, where that is not its default."""

    def allow_echo(self) -> list[str]:
        """The arguments with which a user lets its shell run `echo`, where it would ask."""
        return []

    def use_sandbox(self) -> list[str]:
        """Turns its sandbox on. Returns the arguments that let commands run there unasked."""
        return []


class Claude(Program):
    name, path, headless = "claude", "@anthropic-ai/claude-code-linux-x64/claude", ["-p"]
    ready, dialog = "manual mode on", "Do you want to proceed?"

    def configure(self) -> None:
        keys = [self.world.key(agent) for agent in ("alice", "bob", "carol")]
        state: Json = {"hasCompletedOnboarding": True, "hasSeenAutoDefaultNudge": True}
        state |= {"customApiKeyResponses": {"approved": keys}}
        projects = {str(self.world.project): {"hasTrustDialogAccepted": True}}
        self.world.write(".claude.json", state | {"projects": projects})
        self.world.write(".claude/settings.json", {"permissions": {"defaultMode": "default"}})

    def env(self, agent: str) -> dict[str, str]:
        quiet = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_AUTOUPDATER": "1"}
        return quiet | {"ANTHROPIC_BASE_URL": self.world.model.url, "ANTHROPIC_API_KEY": self.world.key(agent)}

    def shell(self, command: str) -> Call:
        return Call("Bash", {"command": command})

    def write(self, path: str, text: str) -> Call:
        return Call("Write", {"file_path": path, "content": text})

    def tool(self, name: str, arguments: Json) -> Call:
        return Call(f"mcp__st__{name}", arguments)

    def use_sandbox(self) -> list[str]:
        sandbox = {"enabled": True, "failIfUnavailable": True, "allowUnsandboxedCommands": False}
        return ["--allowedTools=Bash", "--settings", json.dumps({"sandbox": sandbox})]


class Codex(Program):
    name, path, headless = "codex", "@openai/codex/bin/codex.js", ["exec"]
    ready, dialog = "for shortcuts", "Would you like to run"

    def configure(self) -> None:
        self.world.write(
            ".codex/config.toml",
            f"""model = "gpt-5.5"
model_provider = "mock"
check_for_update_on_startup = false
notice.model_migrations = {{ "gpt-5.5" = "gpt-6-sol" }}
analytics.enabled = false
feedback.enabled = false
otel = {{ exporter = "none", metrics_exporter = "none" }}

[model_providers.mock]
name = "mock"
base_url = "{self.world.model.url}/v1"
wire_api = "responses"
env_key = "MOCK_KEY"

[projects.{json.dumps(str(self.world.project))}]
trust_level = "trusted"
""",
        )

    def env(self, agent: str) -> dict[str, str]:
        return {"MOCK_KEY": self.world.key(agent)}

    def shell(self, command: str) -> Call:
        return Call("exec_command", {"cmd": command})

    def needs_approval(self, command: str) -> Call:
        return Call("exec_command", {"cmd": command, "sandbox_permissions": "require_escalated", "justification": "?"})

    def write(self, path: str, text: str) -> Call:
        lines = "".join(f"+{line}\n" for line in text.splitlines())
        return Call("apply_patch", f"*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch\n")

    def tool(self, name: str, arguments: Json) -> Call:
        return Call(name, arguments, namespace="mcp__smalltalk")


class Gemini(Program):
    name, path, headless = "gemini", "@google/gemini-cli/bundle/gemini.js", ["-p"]
    ready, dialog = "Type your message", "Allow once"

    def configure(self) -> None:
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "model": {"name": "gemini-2.5-pro"},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        }
        self.world.write(".gemini/settings.json", settings)

    def env(self, agent: str) -> dict[str, str]:
        model = {"GOOGLE_GEMINI_BASE_URL": self.world.model.url, "GEMINI_API_KEY": self.world.key(agent)}
        return model | {"GEMINI_CLI_TRUST_WORKSPACE": "true"}

    def shell(self, command: str) -> Call:
        return Call("run_shell_command", {"command": command})

    def write(self, path: str, text: str) -> Call:
        return Call("write_file", {"file_path": path, "content": text})

    def tool(self, name: str, arguments: Json) -> Call:
        return Call(f"mcp_st_{name}", arguments)

    def allow(self, commands: list[str]) -> None:
        rule = f'toolName = "run_shell_command"\ncommandPrefix = {json.dumps(commands)}\nallowRedirection = true'
        self.world.write(".gemini/policies/own.toml", f'[[rule]]\n{rule}\ndecision = "allow"\npriority = 1\n')

    def allow_echo(self) -> list[str]:
        self.allow(["echo"])
        return []

    def use_sandbox(self) -> list[str]:
        self.allow(["python3"])
        settings = json.loads((self.world.home / ".gemini/settings.json").read_text())
        settings["security"]["toolSandboxing"] = True
        self.world.write(".gemini/settings.json", settings)
        return []


class Opencode(Program):
    name, path, headless = "opencode", "opencode-linux-x64/bin/opencode", ["run"]
    ready, dialog = "ctrl+p", "Permission required"

    def configure(self) -> None:
        options = {"baseURL": f"{self.world.model.url}/v1", "apiKey": "{env:MOCK_KEY}"}
        settings = {"provider": {"anthropic": {"options": options}}, "model": "anthropic/claude-sonnet-4-5"}
        self.world.write(".config/opencode/opencode.json", settings)

    def env(self, agent: str) -> dict[str, str]:
        features = "AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"
        # With any plugin, it first tries to fetch a package of its own.
        offline = {f"OPENCODE_DISABLE_{feature}": "1" for feature in features} | {"npm_config_offline": "true"}
        return offline | {"MOCK_KEY": self.world.key(agent)}

    def shell(self, command: str) -> Call:
        return Call("bash", {"command": command, "description": "A step"})

    def write(self, path: str, text: str) -> Call:
        return Call("write", {"filePath": path, "content": text})

    def tool(self, name: str, arguments: Json) -> Call:
        return Call(f"st_{name}", arguments)

    def ask_first(self) -> None:
        self.world.write("project/opencode.json", {"permission": {"bash": "ask"}})


class Pi(Program):
    name, path, headless = "pi", "@earendil-works/pi-coding-agent/dist/bundle/cli.js", ["-p"]
    ready, dialog = "mock-model", "Run it?"

    def configure(self) -> None:
        provider: Json = {"baseUrl": self.world.model.url, "api": "anthropic-messages", "apiKey": "$MOCK_KEY"}
        provider["models"] = [{"id": "mock-model"}]
        self.world.write(".pi/agent/models.json", {"providers": {"mock": provider}})
        self.world.write(".pi/agent/settings.json", {"defaultProvider": "mock", "defaultModel": "mock-model"})
        # Pi has no dialogs but those of extensions.
        self.world.write(
            ".pi/agent/extensions/ask.js",
            """export default (pi) => pi.on("tool_call", async ({ input }, { ui }) => ({
              block: /^touch /.test(input.command) && !(await ui.confirm("Run it?", input.command)),
            }));""",
        )

    def env(self, agent: str) -> dict[str, str]:
        return {"PI_OFFLINE": "1", "PI_TELEMETRY": "0", "MOCK_KEY": self.world.key(agent)}

    def shell(self, command: str) -> Call:
        return Call("bash", {"command": command})

    def write(self, path: str, text: str) -> Call:
        return Call("write", {"path": path, "content": text})

    def tool(self, name: str, arguments: Json) -> Call:
        return Call(name, arguments)


PROGRAMS: dict[str, type[Program]] = {program.name: program for program in (Claude, Codex, Gemini, Opencode, Pi)}
