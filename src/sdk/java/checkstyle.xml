<?xml version="1.0"?>
<!DOCTYPE module PUBLIC "-//Checkstyle//DTD Checkstyle Configuration 1.3//EN"
  "https://checkstyle.org/dtds/configuration_1_3.dtd">
<!-- The layout is clang-format's business. -->
<module name="Checker">
  <module name="TreeWalker">
    <module name="AvoidStarImport"/>
    <module name="ConstantName"/>
    <module name="EmptyCatchBlock"/>
    <module name="EqualsHashCode"/>
    <module name="FallThrough"/>
    <module name="HideUtilityClassConstructor"/>
    <module name="LocalVariableName"/>
    <module name="MemberName"/>
    <module name="MethodLength">
      <property name="max" value="50"/>
    </module>
    <module name="MethodName"/>
    <module name="MissingSwitchDefault"/>
    <module name="ModifierOrder"/>
    <module name="NeedBraces"/>
    <module name="ParameterAssignment"/>
    <module name="SimplifyBooleanExpression"/>
    <module name="StringLiteralEquality"/>
    <module name="UnusedImports"/>
    <module name="IllegalToken">
      <property name="tokens" value="LITERAL_SYNCHRONIZED"/>
      <message key="illegal.token" value="A monitor pins a virtual thread."/>
    </module>
  </module>
</module>
