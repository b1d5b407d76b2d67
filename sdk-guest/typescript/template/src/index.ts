import { tools } from "pihost";

export default function setUp(): void {
  tools.add({
    name: "hello",
    description: "Greets someone by name.",
    parameters: {
      type: "object",
      properties: { name: { type: "string", description: "Who to greet" } },
      required: ["name"],
    },
    run: ({ name }) => `Hello, ${name}!`,
  });
}
