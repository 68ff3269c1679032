// Written by `st launch`. Only a plugin of opencode's terminal interface can tell ours which session is on the screen.

export default {
  id: "smalltalk",
  async tui(api) {
    const channel = new BroadcastChannel("smalltalk.screen");
    channel.onmessage = () => {
      const { name, params } = api.route.current;
      channel.postMessage({ name, sessionID: params?.sessionID });
    };
    api.lifecycle.onDispose(() => channel.close());
  },
};
